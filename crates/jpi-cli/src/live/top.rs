//! `jpi top`: a live query, again and again.

use std::io::{self, IsTerminal, Write};
use std::os::fd::AsFd;
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use anyhow::Result;
use jpi_live::client::{Client, Error, Jvm};
use jpi_live::protocol::{Feed, Request};
use jpi_live::{By, Query};
use jpi_report::text::printable;
use nix::sys::termios::{self, LocalFlags, SetArg, SpecialCharacterIndices, Termios};

use super::query::{Rows, as_text, check_statistic};
use super::{Interruption, Woken};
use crate::profiling::Profiling;

const KEYS: &str = "q quit  m method  t type  s stack  h thread  Tab statistic  c changes/totals  r reset  g collect";
/// What a screen needs besides the rows.
const FIXED_LINES: u16 = 6;
/// What a table needs besides them: a gap, its title, its columns' names, and how many more rows there are.
const LINES_OF_A_TABLE: usize = 4;
const ROWS_WITHOUT_A_TERMINAL: u32 = 20;
const JOINED: &str = "this JVM is being profiled already, so --profiler, --include and the like have no effect";

/// Watch a running JVM's profile. Unless it is being profiled already, it is for as long as this runs
#[derive(clap::Args)]
pub struct Top {
    /// The JVM, as `jpi ps` lists it
    pid: u32,

    #[command(flatten)]
    rows: Rows,

    /// Show each interval's changes, not totals
    #[arg(long)]
    changes: bool,

    /// The time between screens
    #[arg(short = 'd', long, value_name = "TIME", default_value = "1s", value_parser = super::parse_duration)]
    interval: Duration,

    /// Quit after so many screens
    #[arg(short = 'n', long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    iterations: Option<u64>,

    #[command(flatten)]
    profiling: Profiling,
}

impl Top {
    pub fn run(self) -> Result<ExitCode> {
        let (jvm, interruption) = (Jvm::find(self.pid)?, Interruption::catch()?);
        let start = super::start_request(&self.profiling, "format=binary", false)?;
        let (mut client, (notify, notices)) = (super::connect(&jvm)?, mpsc::channel());
        let has_screen = Arc::new(AtomicBool::new(false));
        let is_profiled = client.status()?.is_profiled;
        if !is_profiled {
            let has_screen = has_screen.clone();
            client.ask_to_start(start, move |feed| {
                match feed {
                    Feed::Notice(text) if has_screen.load(Relaxed) => _ = notify.send(text),
                    Feed::Notice(text) => super::tell_notice(&text),
                    _ => {}
                }
                Ok(())
            });
        }
        let has_started = super::await_start(&mut client, &interruption)?;
        has_screen.store(is_on_a_terminal(), Relaxed);
        let title = format!("{} (pid {})", printable(&jvm.program()), jvm.pid);
        let query = Query { changes: self.changes, ..self.rows.query() };
        let mut notice = is_profiled.then(|| JOINED.to_owned());
        notice.take_if(|_| !is_on_a_terminal()).inspect(|text| super::tell_notice(text));
        let mut session = Session { client, title, query, statistics: Vec::new(), notice, notices };
        let watched = if has_started { self.watch(&mut session, &interruption) } else { Ok(()) };
        drop(interruption);
        has_screen.store(false, Relaxed);
        match watched.and_then(|()| Ok(session.client.command(&Request::Stop)?)) {
            Err(error) if matches!(error.downcast_ref(), Some(Error::Ended)) => crate::files::warn(&error.to_string()),
            Err(error) if error.downcast_ref().is_some_and(|it: &io::Error| it.kind() == io::ErrorKind::BrokenPipe) => {
            }
            outcome => outcome?,
        }
        Ok(ExitCode::SUCCESS)
    }

    fn watch(&self, session: &mut Session, interruption: &Interruption) -> Result<()> {
        let (screen, keyboard) = (Screen::open()?, io::stdin());
        let mut screens_left = self.iterations.unwrap_or(u64::MAX);
        if screen.is_some() || session.query.changes {
            session.show(screen.as_ref())?;
        }
        let mut next = Instant::now() + self.interval;
        while screens_left > 0 {
            let sources = [session.client.as_fd(), keyboard.as_fd()];
            match interruption.wait(&sources[..1 + usize::from(screen.is_some())], Some(next))? {
                Woken::Interrupted => break,
                Woken::Readable(0) => session.client.receive_feed()?,
                Woken::Readable(_) => {
                    let mut key = [b'q'];
                    nix::unistd::read(&keyboard, &mut key)?;
                    if key == *b"q" {
                        break;
                    }
                    session.press(key[0])?;
                    session.show(screen.as_ref())?;
                }
                Woken::TimeIsUp => {
                    session.show(screen.as_ref())?;
                    (screens_left, next) =
                        (screens_left - 1, Instant::now() + self.interval.max(Duration::from_millis(10)));
                }
            }
        }
        Ok(())
    }
}

struct Session {
    client: Client,
    title: String,
    query: Query,
    statistics: Vec<String>,
    notice: Option<String>,
    notices: mpsc::Receiver<String>,
}

impl Session {
    fn press(&mut self, key: u8) -> Result<()> {
        let query = &mut self.query;
        match key {
            b'm' | b't' | b's' | b'h' => {
                query.by = By::ALL[b"tmsh".iter().position(|&it| it == key).unwrap_or(0)];
                query.statistic.take_if(|name| name == "total");
            }
            b'\t' => {
                let at = self.statistics.iter().position(|name| Some(name) == query.statistic.as_ref());
                query.statistic = self.statistics.get(at.map_or(0, |at| at + 1)).cloned();
            }
            b'c' => query.changes = !query.changes,
            b'r' | b'g' => {
                match self.client.command(if key == b'r' { &Request::Reset } else { &Request::CollectGarbage }) {
                    Err(Error::Refused(reason)) => self.notice = Some(reason),
                    outcome => outcome?,
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn show(&mut self, screen: Option<&Screen>) -> Result<()> {
        let (height, width) = console::Term::stdout().size();
        let rows = screen.map_or(ROWS_WITHOUT_A_TERMINAL, |_| height.saturating_sub(FIXED_LINES).max(1).into());
        // A change that a limit left out would show later, as if it were that interval's.
        let mut answer =
            self.client.query(&Query { limit: (!self.query.changes).then_some(rows), ..self.query.clone() })?;
        check_statistic(&self.query, &answer)?;
        let tables = answer.listings.iter().filter(|listing| !listing.rows.is_empty()).count().max(1);
        let each = screen.map_or(rows as usize, |_| (rows as usize / tables).saturating_sub(LINES_OF_A_TABLE).max(1));
        self.statistics.clone_from(&answer.statistics);
        self.notice = self.notices.try_iter().last().or(self.notice.take());
        answer.warnings.splice(..0, self.notice.iter().flat_map(|notice| notice.lines().next()).map(str::to_owned));
        let heading = format!("{}: {}", self.title, super::vm::describe(self.client.status()?));
        let (figures, mut out) = (as_text(&self.query, &answer, each), io::stdout().lock());
        if screen.is_none() {
            return Ok(writeln!(out, "{heading}\n{figures}")?);
        }
        let lines = [&heading, KEYS, ""].into_iter().chain(figures.lines()).take(height.into());
        let lines: Vec<_> =
            lines.map(|line| console::truncate_str(line, usize::from(width).saturating_sub(1), "")).collect();
        // Home; each line and the rest of it cleared; then the rest of the screen cleared.
        write!(out, "\x1b[H{}\x1b[J", lines.join("\x1b[K\n"))?;
        Ok(out.flush()?)
    }
}

fn is_on_a_terminal() -> bool {
    io::stdin().is_terminal() && io::stdout().is_terminal()
}

/// The terminal's other screen, with keys read one by one, until it is dropped.
struct Screen {
    earlier: Termios,
}

impl Screen {
    fn open() -> Result<Option<Screen>> {
        if !is_on_a_terminal() {
            return Ok(None);
        }
        let earlier = termios::tcgetattr(io::stdin())?;
        let mut by_key = earlier.clone();
        by_key.local_flags.remove(LocalFlags::ICANON | LocalFlags::ECHO);
        // Ctrl-Z would leave the shell on this screen, and the JVM with its probes.
        by_key.control_chars[SpecialCharacterIndices::VSUSP as usize] = 0;
        termios::tcsetattr(io::stdin(), SetArg::TCSANOW, &by_key)?;
        write!(io::stdout(), "\x1b[?1049h\x1b[?25l")?;
        Ok(Some(Screen { earlier }))
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        let _ = write!(io::stdout(), "\x1b[?25h\x1b[?1049l").and_then(|()| io::stdout().flush());
        let _ = termios::tcsetattr(io::stdin(), SetArg::TCSANOW, &self.earlier);
    }
}
