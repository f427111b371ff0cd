//! A TCP proxy on loopback that fails when it is told to. It runs on threads of its own.

#![allow(dead_code, reason = "each test target uses a part")]

use std::{
    collections::HashMap,
    io::{Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    sync::{Arc, Condvar, Mutex, MutexGuard},
    thread,
};

pub struct Proxy {
    port: u16,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    target: u16,
    network: Network,
    connections: HashMap<usize, Connection>,
    /// What happens to the next request that has these bytes.
    trap: Option<(Vec<u8>, Fault)>,
    is_dropped: bool,
}

#[derive(Default, PartialEq)]
enum Network {
    #[default]
    Working,
    Cut,
    Silent,
}

struct Connection {
    client: TcpStream,
    server: TcpStream,
    /// Whether what it carries is held back until the proxy is healed.
    is_held: bool,
    loses_reply: bool,
}

enum Fault {
    LoseReply,
    Delay,
}

impl Proxy {
    /// A proxy in front of this loopback port.
    pub fn to(target: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Self { port: listener.local_addr().unwrap().port(), shared: Arc::default() };
        proxy.lead_to(target);
        let shared = proxy.shared.clone();
        thread::spawn(move || {
            for (id, client) in listener.incoming().flatten().enumerate() {
                if shared.lock().is_dropped {
                    return;
                }
                let target = shared.lock().target;
                if let Ok(server) = TcpStream::connect(("127.0.0.1", target)) {
                    shared.join(id, client, server);
                }
            }
        });
        proxy
    }

    /// Sends new connections to another port.
    pub fn lead_to(&self, target: u16) {
        self.change(|state| state.target = target);
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// Closes every connection, and each new one until [`heal`](Self::heal).
    pub fn cut(&self) {
        self.change(|state| {
            state.network = Network::Cut;
            state.connections.clear();
        });
    }

    /// Passes nothing on, not even a close. All of it arrives late, after [`heal`](Self::heal).
    pub fn silence(&self) {
        self.change(|state| state.network = Network::Silent);
    }

    /// The same for only the connections that are open. New ones work.
    pub fn silence_open_connections(&self) {
        self.change(|state| {
            for connection in state.connections.values_mut() {
                connection.is_held = true;
            }
        });
    }

    pub fn heal(&self) {
        self.change(|state| {
            state.network = Network::Working;
            for connection in state.connections.values_mut() {
                connection.is_held = false;
            }
        });
    }

    /// Lets the next request that has this text through, and closes its connection when the reply comes.
    pub fn swallow_reply_to(&self, text: &str) {
        self.change(|state| state.trap = Some((text.into(), Fault::LoseReply)));
    }

    /// Silences the connection of the next request that has this text, before that is passed on.
    pub fn delay_request(&self, text: &str) {
        self.change(|state| state.trap = Some((text.into(), Fault::Delay)));
    }

    /// Whether the request that was last waited for has come.
    pub fn has_struck(&self) -> bool {
        self.shared.lock().trap.is_none()
    }

    /// Stops waiting for that request.
    pub fn disarm(&self) {
        self.change(|state| state.trap = None);
    }

    pub fn open_connections(&self) -> usize {
        self.shared.lock().connections.len()
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        change(&mut self.shared.lock());
        self.shared.changed.notify_all();
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.cut();
        self.change(|state| state.is_dropped = true);
        // Wakes the thread that accepts.
        let _ = TcpStream::connect(("127.0.0.1", self.port));
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        let _ = self.client.shutdown(Shutdown::Both);
        let _ = self.server.shutdown(Shutdown::Both);
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Direction {
    Request,
    Reply,
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    fn join(self: &Arc<Self>, id: usize, client: TcpStream, server: TcpStream) {
        let mut state = self.lock();
        if state.network == Network::Cut {
            return;
        }
        for (from, to, direction) in
            [(&client, &server, Direction::Request), (&server, &client, Direction::Reply)]
        {
            let _ = to.set_nodelay(true);
            let (shared, from, to) =
                (self.clone(), from.try_clone().unwrap(), to.try_clone().unwrap());
            thread::spawn(move || shared.pump(id, from, to, direction));
        }
        state
            .connections
            .insert(id, Connection { client, server, is_held: false, loses_reply: false });
    }

    fn pump(&self, id: usize, mut from: TcpStream, mut to: TcpStream, direction: Direction) {
        let mut buffer = vec![0; 64 << 10];
        loop {
            let length = from.read(&mut buffer).unwrap_or(0);
            let bytes = &buffer[..length];
            if !self.lets_pass(id, bytes, direction) || length == 0 || to.write_all(bytes).is_err()
            {
                break;
            }
        }
        match direction {
            // The server still gets to act on what it was sent.
            Direction::Request => drop(to.shutdown(Shutdown::Write)),
            Direction::Reply => drop(self.lock().connections.remove(&id)),
        }
    }

    /// Waits for as long as the connection is silent.
    fn lets_pass(&self, id: usize, bytes: &[u8], direction: Direction) -> bool {
        let mut state = self.lock();
        let State { connections, trap, .. } = &mut *state;
        let Some(connection) = connections.get_mut(&id) else { return false };
        let is_awaited = |(text, _): &mut (Vec<u8>, Fault)| {
            direction == Direction::Request
                && !bytes.is_empty()
                && bstr::ByteSlice::contains_str(bytes, text)
        };
        match trap.take_if(is_awaited) {
            Some((_, Fault::LoseReply)) => connection.loses_reply = true,
            Some((_, Fault::Delay)) => connection.is_held = true,
            None => {}
        }
        if direction == Direction::Reply && connection.loses_reply {
            return false;
        }
        let is_silent = |state: &mut State| {
            let connection = state.connections.get(&id);
            connection.is_some_and(|open| open.is_held || state.network == Network::Silent)
        };
        self.changed.wait_while(state, is_silent).unwrap().connections.contains_key(&id)
    }
}
