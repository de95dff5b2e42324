//! One client's socket, and the session that it may have started. When the socket closes, the probes come out.

use std::io;
use std::net::Shutdown;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use jpi_live::ReaderId;
use jpi_live::protocol::{self, Feed, Reply, Request, Start};
use parking_lot::Mutex;
use tptp_protocol::options::AgentLine;
use tptp_protocol::trace::Format;

use super::{PROGRAM_READER, interpreted, shutdown, suspension};
use crate::kernel::{self, Sink, in_jvm, muting};
use crate::{jvm, os, startup};

/// How long a client that reads nothing, as after Ctrl-Z, may hold up the program.
const STALL_LIMIT: Duration = Duration::from_secs(5);

static NEXT_READER: AtomicU64 = AtomicU64::new(PROGRAM_READER + 1);

/// Calls the client at `socket`, and serves it on a thread of its own.
pub fn open(socket: &Path) -> io::Result<()> {
    let stream = os::connect(socket)?;
    stream.set_write_timeout(Some(STALL_LIMIT))?;
    protocol::send(&stream, &protocol::GREETING)?;
    let client = Arc::new(Client { stream, sending: Mutex::new(()) });
    let connection = Connection { client, reader: NEXT_READER.fetch_add(1, Relaxed), has_session: false };
    std::thread::Builder::new().name("jpi-live".into()).spawn(|| connection.serve()).map(drop)
}

struct Client {
    stream: os::Socket,
    sending: Mutex<()>,
}

impl Client {
    /// A failure ends the connection, since half a frame may have gone.
    fn send(&self, reply: &Reply) {
        let _whole_frames = self.sending.lock();
        if protocol::send(&self.stream, reply).is_err() {
            let _ = self.stream.shutdown(Shutdown::Both);
        }
    }
}

struct Connection {
    client: Arc<Client>,
    reader: ReaderId,
    has_session: bool,
}

impl Connection {
    fn serve(mut self) {
        muting::mute_for_good();
        while let Ok(request) = protocol::receive(&self.client.stream) {
            let reply = self.reply(request);
            self.client.send(&reply.unwrap_or_else(Reply::Refused));
        }
    }

    fn reply(&mut self, request: Request) -> Result<Reply, String> {
        const ENDING: &str = "the JVM is ending";
        match request {
            Request::Start(Start { line, files, wants_trace }) => {
                let line = AgentLine::parse(&line).map_err(|error| error.to_string())?;
                let read = |option: &str, path: &Path| {
                    let sent = files.iter().find(|(name, _)| path == name);
                    sent.map(|(_, text)| text.clone()).ok_or_else(|| format!("{option}: the file was not sent"))
                };
                let settings = startup::complete_settings(&line, read)?;
                let sink = Box::new(ToClient { client: self.client.clone(), format: line.output().1, wants_trace });
                kernel::note_program_start();
                in_jvm(|jni| kernel::start(jni, settings, sink)).ok_or(ENDING)?.map_err(|error| error.to_string())?;
                self.has_session = true;
                // The client gets the trace's header before the reply, so it has a trace whatever happens next.
                kernel::with_trace(|_| ());
            }
            Request::Stop if self.has_session => {
                self.stop();
                let warnings = in_jvm(interpreted::warnings).unwrap_or_default();
                warnings.into_iter().for_each(|text| self.client.send(&Reply::Feed(Feed::Notice(text))));
            }
            Request::Stop => {}
            Request::Exit(status) => exit(status).map_err(|error| error.to_string())?,
            request => {
                let inside = |request| in_jvm(|jni| super::serve(jni, request, self.reader)).ok_or(ENDING)?;
                return super::serve_outside(&request).map_or_else(|| inside(request), Ok);
            }
        }
        Ok(Reply::Done)
    }

    fn stop(&mut self) {
        if std::mem::take(&mut self.has_session) {
            in_jvm(kernel::stop);
        }
    }
}

/// Also after a panic, so that no session is left without its client.
impl Drop for Connection {
    fn drop(&mut self) {
        self.stop();
        let reader = self.reader;
        kernel::with_trace(move |trace| trace.forget_reader(reader));
    }
}

/// On another thread, so that this one can serve queries if the JVM is then held.
fn exit(status: i32) -> io::Result<()> {
    suspension::resume();
    if shutdown::is_held() {
        shutdown::ask_for_hold(false);
        return Ok(());
    }
    let exit = move || {
        muting::mute_for_good();
        if let Err(error) = jvm::with_attached_thread(c"jpi", |jni| jni.exit(status)).flatten() {
            crate::say(format_args!("cannot end the JVM: {error}"));
        }
    };
    std::thread::Builder::new().name("jpi-exit".into()).spawn(exit).map(drop)
}

/// It never fails: once the client has, the connection ends the session.
struct ToClient {
    client: Arc<Client>,
    format: Format,
    wants_trace: bool,
}

impl Sink for ToClient {
    fn format(&self) -> Format {
        self.format
    }

    fn write(&mut self, events: &[u8]) -> io::Result<()> {
        if self.wants_trace {
            self.client.send(&Reply::Feed(Feed::Trace(events.to_vec())));
        }
        Ok(())
    }

    fn finish(&mut self, end: &[u8]) -> io::Result<()> {
        if self.wants_trace {
            self.client.send(&Reply::Feed(Feed::End(end.to_vec())));
        }
        Ok(())
    }

    fn is_watched(&self) -> bool {
        true
    }

    /// While a session starts, a client sends nothing but `Stop`, or the end of its connection.
    fn is_called_off(&self) -> bool {
        os::is_readable(&self.client.stream)
    }

    fn tell(&mut self, text: &str) {
        self.client.send(&Reply::Feed(Feed::Notice(text.to_owned())));
    }

    fn save_copy(&mut self, label: &str) -> io::Result<Option<std::path::PathBuf>> {
        self.client.send(&Reply::Feed(Feed::SaveCopy(label.to_owned())));
        Ok(None)
    }
}
