//! Whole messages from a stream of bytes, and time limits on waiting for them.

use std::io::{self, ErrorKind};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tptp_protocol::wire::{self, Command, Data};

/// TCP, or TLS over it.
pub(crate) trait Duplex: AsyncRead + AsyncWrite + Send + Sync + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Sync + Unpin> Duplex for T {}
pub(crate) type Stream = Box<dyn Duplex>;

const READ_LEN: usize = 64 * 1024;

/// Every method may be cancelled without losing bytes.
pub(crate) struct Inbox<R> {
    reader: R,
    buffer: Vec<u8>,
    used: usize,
}

impl<R: AsyncRead + Unpin> Inbox<R> {
    pub fn new(reader: R) -> Self {
        Inbox { reader, buffer: Vec::new(), used: 0 }
    }

    pub fn unread(&self) -> &[u8] {
        &self.buffer[self.used..]
    }

    /// The commands of the next control message; `None` at the end of the stream.
    #[cfg(all(feature = "controller", target_os = "linux"))]
    pub async fn commands(&mut self) -> io::Result<Option<Vec<Command>>> {
        Ok(self.message().await?.map(|(commands, _)| commands))
    }

    /// As `commands`, but refuses what Eclipse's client cannot take: an acknowledgement, or bytes after the fields.
    pub async fn exact_commands(&mut self) -> io::Result<Option<Vec<Command>>> {
        let Some((commands, message)) = self.message().await? else { return Ok(None) };
        let key_len =
            message.get(20..).and_then(<[u8]>::first_chunk).map_or(0, |len| u32::from_be_bytes(*len) as usize);
        if message.len() != wire::encode(&commands).len() + key_len.next_multiple_of(4) {
            return Err(invalid("a message is an acknowledgement, or longer than its fields"));
        }
        Ok(Some(commands))
    }

    async fn message(&mut self) -> io::Result<Option<(Vec<Command>, &[u8])>> {
        loop {
            if let Some((commands, len)) = wire::decode(self.unread()).map_err(invalid)? {
                self.used += len;
                return Ok(Some((commands, &self.buffer[self.used - len..self.used])));
            }
            if !self.fill().await? {
                return Ok(None);
            }
        }
    }

    /// The next data message, parsed and as it came; `None` at the end of the stream.
    pub async fn data(&mut self) -> io::Result<Option<(Data<'_>, &[u8])>> {
        let (kind, len) = loop {
            if let Some(data) = Data::decode(self.unread()).map_err(invalid)? {
                break (data.kind, data.encoded_len());
            }
            if !self.fill().await? {
                return Ok(None);
            }
        };
        self.used += len;
        let message = &self.buffer[self.used - len..self.used];
        Ok(Some((Data { kind, payload: &message[wire::DATA_HEADER_LEN..] }, message)))
    }

    async fn fill(&mut self) -> io::Result<bool> {
        self.buffer.drain(..std::mem::take(&mut self.used));
        self.buffer.reserve(READ_LEN);
        match self.reader.read_buf(&mut self.buffer).await? {
            0 if !self.buffer.is_empty() => Err(invalid("the stream ends inside a message")),
            len => Ok(len > 0),
        }
    }
}

pub(crate) fn invalid(error: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, error)
}

/// Fails with "no `what` in N s" once `limit` has passed.
pub(crate) async fn within<T>(limit: Duration, what: &str, work: impl Future<Output = io::Result<T>>) -> io::Result<T> {
    let late = |_| Err(io::Error::new(ErrorKind::TimedOut, format!("no {what} in {} s", limit.as_secs_f32())));
    tokio::time::timeout(limit, work).await.unwrap_or_else(late)
}

/// One write and a flush: Eclipse's client loses a message whose first bytes arrive alone.
pub(crate) async fn write_whole(
    writer: &mut (impl AsyncWrite + Unpin),
    bytes: &[u8],
    limit: Duration,
) -> io::Result<()> {
    within(limit, "progress in sending", async {
        writer.write_all(bytes).await?;
        writer.flush().await
    })
    .await
}

#[expect(
    deprecated,
    reason = "ring lacks post-quantum key exchange, as do Java's TLS clients; the other provider is a far larger build"
)]
pub(crate) fn cryptography() -> std::sync::Arc<tokio_rustls::rustls::crypto::CryptoProvider> {
    tokio_rustls::rustls::crypto::ring::default_provider().into()
}
