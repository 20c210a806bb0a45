//! Standard input and output, polled where they can be: the fallback hands every message to
//! another thread.

use tokio::io::{AsyncRead, AsyncWrite};

pub type Input = Box<dyn AsyncRead + Send + Unpin>;
pub type Output = Box<dyn AsyncWrite + Send + Unpin>;

pub fn standard() -> (Input, Output) {
    #[cfg(unix)]
    {
        unix::widen_output();
        // Clients that run on Node give their servers sockets, where others give pipes.
        if let Ok(sockets) = unix::sockets() {
            return sockets;
        }
    }
    let (input, output) = rmcp::transport::io::stdio_pipes();
    (Box::new(input), Box::new(output))
}

#[cfg(unix)]
mod unix {
    use std::{
        io::{self, ErrorKind, Write},
        os::{fd::AsFd, unix::net::UnixStream},
        pin::Pin,
        task::{Context, Poll, ready},
    };

    use super::{AsyncWrite, Input, Output};

    /// Each time the stream fills up, we and the client wait for each other. Where it is of another
    /// kind, or the system refuses, it stays as it is.
    pub fn widen_output() {
        let _ = rustix::net::sockopt::set_socket_send_buffer_size(io::stdout(), 1 << 20);
        // Less, since all of a user's pipes share one allowance.
        #[cfg(target_os = "linux")]
        let _ = rustix::pipe::fcntl_setpipe_size(io::stdout(), 256 << 10);
    }

    pub fn sockets() -> io::Result<(Input, Output)> {
        let (input, socket) = (as_socket(io::stdin())?, as_socket(io::stdout())?);
        input.set_nonblocking(true)?;
        socket.set_nonblocking(true)?;
        let input = tokio::net::UnixStream::from_std(input)?;
        Ok((Box::new(input), Box::new(Sender { socket, full: None })))
    }

    fn as_socket(stream: impl AsFd) -> io::Result<UnixStream> {
        let socket = UnixStream::from(stream.as_fd().try_clone_to_owned()?);
        socket.local_addr().map(|_| socket)
    }

    /// A socket that is polled only while it is full. Otherwise each of the client's reads would
    /// have to wake this process.
    struct Sender {
        socket: UnixStream,
        full: Option<tokio::net::UnixStream>,
    }

    impl AsyncWrite for Sender {
        fn poll_write(
            mut self: Pin<&mut Self>,
            context: &mut Context,
            bytes: &[u8],
        ) -> Poll<io::Result<usize>> {
            loop {
                if let Some(full) = &self.full {
                    ready!(full.poll_write_ready(context))?;
                    self.full = None;
                }
                match self.socket.write(bytes) {
                    Err(error) if error.kind() == ErrorKind::WouldBlock => {
                        let polled = tokio::net::UnixStream::from_std(self.socket.try_clone()?)?;
                        self.full = Some(polled);
                    }
                    written => return Poll::Ready(written),
                }
            }
        }

        fn poll_flush(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
            Poll::Ready(Ok(()))
        }

        /// Standard output closes with the process.
        fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
            Poll::Ready(Ok(()))
        }
    }

    #[cfg(test)]
    mod tests {
        use tokio::io::{AsyncReadExt, AsyncWriteExt};

        use super::*;

        fn pair() -> (Sender, tokio::net::UnixStream) {
            let (near, far) = tokio::net::UnixStream::pair().unwrap();
            let socket = near.into_std().unwrap();
            (Sender { socket, full: None }, far)
        }

        #[tokio::test]
        async fn more_than_the_socket_holds_arrives_whole() {
            let sent: Vec<_> = (0..4 << 20).map(|n: u32| (n % 251) as u8).collect();
            let ((mut sender, mut client), mut received) = (pair(), vec![0; sent.len()]);
            tokio::try_join!(sender.write_all(&sent), client.read_exact(&mut received)).unwrap();
            assert!(received == sent && sender.full.is_none());
        }

        #[tokio::test]
        async fn a_write_that_waits_for_room_fails_once_the_client_is_gone() {
            let ((mut sender, client), too_much) = (pair(), vec![0; 4 << 20]);
            let leave = async { drop(client) };
            let (written, ()) = tokio::join!(biased; sender.write_all(&too_much), leave);
            assert!(written.is_err());
        }
    }
}
