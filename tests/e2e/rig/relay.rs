//! Stands between stskit and the real server, to count requests and to break chosen ones.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use super::Namespace;

#[derive(Clone, Debug)]
pub struct Request {
    /// The method and the URL.
    pub line: String,
    pub body: String,
}

impl Request {
    pub fn is_write(&self) -> bool {
        !["GET ", "dryRun=", "selfsubjectaccessreviews"].iter().any(|sign| self.line.contains(sign))
    }
}

pub enum Fate {
    Pass,
    /// The server never sees it.
    Throttle,
    /// The server acts on it. Then this runs, and the connection closes with no answer.
    LoseAnswer(Box<dyn FnOnce()>),
}

type Judge = dyn Fn(&Request, &[Request]) -> Fate + Send + Sync;

pub struct Relay(Arc<Mutex<Vec<Request>>>);

impl Relay {
    /// Writes the kubeconfig `relayed`. `judge` gets each request and those before it.
    pub fn start(
        namespace: &Namespace,
        judge: impl Fn(&Request, &[Request]) -> Fate + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let config = format!(
            "{{current-context: relayed, contexts: [{{name: relayed, context: {{cluster: relayed, namespace: {}}}}}],
              clusters: [{{name: relayed, cluster: {{server: 'http://{}'}}}}]}}",
            namespace.name,
            listener.local_addr().unwrap()
        );
        namespace.write("relayed", config);
        let (relay, judge) = (Self(Arc::default()), Arc::new(judge));
        let (log, server) = (relay.0.clone(), &namespace.cluster.address);
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let (log, judge) = (log.clone(), judge.clone());
                std::thread::spawn(move || serve(client, server, &log, &*judge));
            }
        });
        relay
    }

    pub fn requests(&self) -> Vec<Request> {
        self.0.lock().unwrap().clone()
    }

    pub fn writes(&self) -> Vec<Request> {
        self.requests().into_iter().filter(Request::is_write).collect()
    }
}

/// One request for each connection.
fn serve(
    mut client: TcpStream,
    server: &str,
    log: &Mutex<Vec<Request>>,
    judge: &Judge,
) -> io::Result<()> {
    let mut reader = BufReader::new(client.try_clone()?);
    let head: Vec<String> =
        reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let Some(line) = head.first().cloned() else { return Ok(()) };
    let request = Request { line, body: io::read_to_string(reader.take(length.unwrap_or(0)))? };
    let fate = {
        let mut log = log.lock().unwrap();
        let fate = judge(&request, &log);
        log.push(request.clone());
        fate
    };
    if let Fate::Throttle = fate {
        return client.write_all(
            b"HTTP/1.1 429 Too Many Requests\r\nconnection: close\r\ncontent-length: 0\r\n\r\n",
        );
    }
    let mut upstream = TcpStream::connect(server)?;
    upstream.write_all(
        format!("{}\r\nconnection: close\r\n\r\n{}", head.join("\r\n"), request.body).as_bytes(),
    )?;
    match fate {
        Fate::LoseAnswer(then) => upstream.read_exact(&mut [0]).map(|()| then()),
        _ => io::copy(&mut upstream, &mut client).map(drop),
    }
}
