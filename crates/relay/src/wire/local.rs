//! Carries frames over a stream within this computer, each after its length. Nothing is slow enough
//! there to need overtaking, and a large frame is sent from where it lies.

use std::io::{self, IoSlice};

use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader},
    sync::mpsc,
};

use super::{Frame, abandoned};
use crate::{Channel, json, limits};

pub trait Stream: AsyncRead + AsyncWrite + Send + Unpin + 'static {}

impl<S: AsyncRead + AsyncWrite + Send + Unpin + 'static> Stream for S {}

/// Sends what `channel` receives and delivers what the stream does, until either closes.
pub async fn pump<Out: Frame, In: Frame>(stream: impl Stream, channel: Channel<In, Out>) {
    let (input, output) = tokio::io::split(stream);
    tokio::select! {
        _ = read(input, &channel.tx) => {}
        // After a failure, the peer's last frames may still be there to read.
        Ok(()) = write(output, channel.rx) => {}
        () = abandoned(&channel.tx) => {}
    }
}

async fn read<In: Frame>(
    input: impl AsyncRead + Unpin,
    deliver: &mpsc::Sender<In>,
) -> io::Result<()> {
    let mut input = BufReader::new(input);
    loop {
        let length = input.read_u32().await? as usize;
        if length > limits::FRAME_BYTES {
            return Err(io::ErrorKind::InvalidData.into());
        }
        let (mut frame, mut bytes) = ((&mut input).take(length as u64), Vec::with_capacity(length));
        while bytes.len() < length {
            if frame.read_buf(&mut bytes).await? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
        let text = simdutf8::basic::from_utf8(&bytes).map_err(io::Error::other)?;
        // Once nobody listens, what is left to send is still sent.
        let _ = deliver.send(In::decode(text)?).await;
    }
}

async fn write<Out: Frame>(
    mut output: impl AsyncWrite + Unpin,
    mut frames: mpsc::Receiver<Out>,
) -> io::Result<()> {
    while let Some(mut frame) = frames.recv().await {
        let mut head = json::text(&frame);
        if length(&head, &frame) > limits::FRAME_BYTES {
            frame = frame.when_too_large().ok_or(io::ErrorKind::InvalidInput)?;
            head = json::text(&frame);
        }
        let length = (length(&head, &frame) as u32).to_be_bytes();
        let parts = [&length, head.as_bytes()].into_iter();
        let parts = parts.chain(frame.tail().into_iter().map(str::as_bytes));
        let mut parts: Vec<_> = parts.map(IoSlice::new).collect();
        let mut rest = &mut parts[..];
        while !rest.is_empty() {
            match output.write_vectored(rest).await? {
                0 => return Err(io::ErrorKind::WriteZero.into()),
                sent => IoSlice::advance_slices(&mut rest, sent),
            }
        }
    }
    // A named pipe has only queued the last frame, and would lose it if this process ended now.
    output.flush().await
}

fn length(head: &str, frame: &impl Frame) -> usize {
    head.len() + frame.tail().into_iter().map(str::len).sum::<usize>()
}
