//! Stands between stskit and the real server, to count requests and to break chosen ones.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::Namespace;

#[derive(Clone, Debug)]
pub struct Request {
    /// The method and the URL.
    pub line: String,
    pub body: String,
    pub arrived: Instant,
}

impl Request {
    pub fn is_write(&self) -> bool {
        !["GET ", "dryRun=", "selfsubjectaccessreviews"].iter().any(|sign| self.line.contains(sign))
            && !self.body.contains("\"dryRun\":[")
    }

    /// Whether it is a real write with this method, whose URL or body holds `part`.
    pub fn writes(&self, method: &str, part: &str) -> bool {
        self.is_write()
            && self.line.starts_with(method)
            && (self.line.contains(part) || self.body.contains(part))
    }

    pub fn is_watch(&self) -> bool {
        self.line.contains("watch=")
    }
}

pub enum Fate {
    Pass,
    /// The server never sees it. The answer is 429, with these seconds as `Retry-After`.
    Throttle(u32),
    /// The server acts on it, and the answer is 504.
    TimeOut,
    /// The server acts on it, and the answer comes this much later.
    Delay(Duration),
    /// The answer begins and then stays open, with nothing more.
    Silence,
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
    let body = io::read_to_string(reader.take(length.unwrap_or(0)))?;
    let request = Request { line, body, arrived: Instant::now() };
    let fate = {
        let mut log = log.lock().unwrap();
        let fate = judge(&request, &log);
        log.push(request.clone());
        fate
    };
    let pass_on = || -> io::Result<TcpStream> {
        let mut upstream = TcpStream::connect(server)?;
        let whole = format!("{}\r\nconnection: close\r\n\r\n{}", head.join("\r\n"), request.body);
        upstream.write_all(whole.as_bytes()).map(|()| upstream)
    };
    let empty = |status: &str| {
        format!("HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: 0\r\n\r\n")
    };
    match fate {
        Fate::Pass => io::copy(&mut pass_on()?, &mut client).map(drop),
        Fate::Throttle(seconds) => client.write_all(
            empty(&format!("429 Too Many Requests\r\nretry-after: {seconds}")).as_bytes(),
        ),
        Fate::TimeOut => {
            pass_on()?.read_exact(&mut [0])?;
            client.write_all(empty("504 Gateway Timeout").as_bytes())
        }
        Fate::Delay(pause) => {
            let mut upstream = pass_on()?;
            std::thread::sleep(pause);
            io::copy(&mut upstream, &mut client).map(drop)
        }
        Fate::Silence => {
            client.write_all(b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n")?;
            client.read(&mut [0]).map(drop)
        }
        Fate::LoseAnswer(then) => pass_on()?.read_exact(&mut [0]).map(|()| then()),
    }
}
