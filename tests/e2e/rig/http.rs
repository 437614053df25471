//! A small HTTP server on loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;

/// Answers each `METHOD /path` and body with a status, lines for the head and a body, until the tests
/// end. Returns its URL.
pub fn serve(
    mut answer: impl FnMut(&str, &str) -> (u16, String, Vec<u8>) + Send + 'static,
) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for stream in listener.incoming() {
            let mut stream = BufReader::new(stream.unwrap());
            let lines = stream.by_ref().lines().map_while(Result::ok);
            let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
            let Some((request, _)) = head.first().and_then(|line| line.rsplit_once(' ')) else {
                continue;
            };
            let length = head.iter().find_map(|line| {
                line.to_lowercase().strip_prefix("content-length: ")?.parse().ok()
            });
            let mut body = String::new();
            stream.by_ref().take(length.unwrap_or(0)).read_to_string(&mut body).unwrap();
            let (status, lines, body) = answer(request, &body);
            let head = format!(
                "HTTP/1.1 {status} -\r\n{lines}Connection: close\r\nContent-Length: {}\r\n\r\n",
                body.len()
            );
            let body = if request.starts_with("HEAD") { Vec::new() } else { body };
            _ = stream.get_mut().write_all(&[head.into_bytes(), body].concat());
        }
    });
    url
}
