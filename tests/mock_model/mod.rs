//! A model on loopback that streams in OpenAI's, Anthropic's and Gemini's formats.
//!
//! A closure decides each answer. It runs on the connection's own thread, so it may block. A request
//! that the real APIs would refuse gets a 400 and never reaches it.

#![allow(dead_code, unused_imports, reason = "each test binary uses a part of it")]

mod answer;
mod request;

use std::{
    collections::HashMap,
    io::{self, BufRead, BufReader, Read, Write},
    net::{SocketAddr, TcpListener, TcpStream},
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
    thread,
};

pub use answer::Answer;
pub use request::{Message, Request};
use serde_json::json;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Vendor {
    OpenAi,
    Anthropic,
    Gemini,
}

impl Vendor {
    pub const ALL: [Self; 3] = [Self::OpenAi, Self::Anthropic, Self::Gemini];

    /// A name from which a client infers this vendor's API.
    pub fn model(self) -> &'static str {
        match self {
            Self::OpenAi => "gpt-mock",
            Self::Anthropic => "claude-mock",
            Self::Gemini => "gemini-mock",
        }
    }
}

/// It stops listening when it is dropped.
pub struct MockModel {
    address: SocketAddr,
    shared: Arc<Shared>,
}

struct Shared {
    decide: Box<dyn Fn(&Request) -> Answer + Send + Sync>,
    requests: Mutex<Vec<Request>>,
    refusals: Mutex<Vec<String>>,
    is_stopped: AtomicBool,
}

impl MockModel {
    pub fn start(decide: impl Fn(&Request) -> Answer + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let shared = Arc::new(Shared {
            decide: Box::new(decide),
            requests: Mutex::default(),
            refusals: Mutex::default(),
            is_stopped: AtomicBool::new(false),
        });
        let server = shared.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                if server.is_stopped.load(Ordering::SeqCst) {
                    return;
                }
                let server = server.clone();
                // A client may be killed at any point, so an error here is no failure.
                thread::spawn(move || server.serve(stream));
            }
        });
        Self { address, shared }
    }

    /// Gives these answers in order, and a 400 after the last.
    pub fn script(answers: impl IntoIterator<Item = Answer>) -> Self {
        let answers = Mutex::new(Vec::from_iter(answers).into_iter());
        Self::start(move |_| {
            let next = answers.lock().unwrap().next();
            next.unwrap_or_else(|| Answer::error(400, "the script has no more answers"))
        })
    }

    /// The base URL for any of the three APIs.
    pub fn url(&self) -> String {
        format!("http://{}/v1", self.address)
    }

    /// The valid requests so far, in the order in which they came.
    pub fn requests(&self) -> Vec<Request> {
        self.shared.requests.lock().unwrap().clone()
    }

    pub fn request_count(&self) -> usize {
        self.shared.requests.lock().unwrap().len()
    }

    /// What was wrong with each of the others.
    pub fn refusals(&self) -> Vec<String> {
        self.shared.refusals.lock().unwrap().clone()
    }
}

impl Drop for MockModel {
    fn drop(&mut self) {
        self.shared.is_stopped.store(true, Ordering::SeqCst);
        // This wakes the listener.
        let _ = TcpStream::connect(self.address);
    }
}

impl Shared {
    fn serve(&self, mut stream: TcpStream) -> io::Result<()> {
        stream.set_nodelay(true)?;
        let (path, headers, body) = read_http(&stream)?;
        let request = match Request::parse(&path, &headers, &body) {
            Ok(request) => request,
            Err(flaw) => {
                self.refusals.lock().unwrap().push(flaw.clone());
                let body = json!({"error": {"type": "invalid_request_error", "message": flaw}});
                return write_error(&mut stream, 400, "", &body.to_string());
            }
        };
        let number = {
            let mut requests = self.requests.lock().unwrap();
            requests.push(request.clone());
            requests.len()
        };
        (self.decide)(&request).write(request.vendor, number, &mut stream)
    }
}

fn read_http(stream: &TcpStream) -> io::Result<(String, HashMap<String, String>, Vec<u8>)> {
    let mut reader = BufReader::new(stream);
    let mut lines = reader.by_ref().lines();
    let first = lines.next().ok_or(io::ErrorKind::UnexpectedEof)??;
    let path = first.split(' ').nth(1).unwrap_or_default().to_owned();
    let mut headers = HashMap::new();
    while let Some((name, value)) =
        lines.next().ok_or(io::ErrorKind::UnexpectedEof)??.split_once(':')
    {
        headers.insert(name.to_ascii_lowercase(), value.trim().to_owned());
    }
    let length = headers.get("content-length").and_then(|length| length.parse().ok());
    let mut body = vec![0; length.ok_or(io::ErrorKind::InvalidData)?];
    reader.read_exact(&mut body)?;
    Ok((path, headers, body))
}

fn write_error(stream: &mut TcpStream, status: u16, headers: &str, body: &str) -> io::Result<()> {
    let head = format!("HTTP/1.1 {status} Error\r\n{headers}content-length: {}", body.len());
    stream.write_all(format!("{head}\r\nconnection: close\r\n\r\n{body}").as_bytes())
}
