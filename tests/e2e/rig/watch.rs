//! Every change to one kind of object in a namespace, as the server's watch reports it.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::mpsc::{Receiver, channel};
use std::sync::{Arc, Mutex};

use serde_json::Value;

use super::Cluster;

#[derive(Clone)]
pub struct Event {
    /// One etcd holds every kind, so this orders the events of different watches too.
    pub revision: u64,
    pub is_removal: bool,
    pub object: Value,
}

/// Objects by name.
pub type Objects = BTreeMap<String, Value>;

impl Event {
    /// Returns the object as it was before.
    pub fn apply_to(&self, objects: &mut Objects) -> Option<Value> {
        let name = name(&self.object).to_owned();
        if self.is_removal {
            objects.remove(&name)
        } else {
            objects.insert(name, self.object.clone())
        }
    }
}

pub fn name(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap()
}

/// Of an object or a list.
pub fn revision(object: &Value) -> u64 {
    object["metadata"]["resourceVersion"].as_str().unwrap().parse().unwrap()
}

pub struct Watch {
    pub events: Receiver<Event>,
    /// `None` once the watch is dropped.
    connection: Arc<Mutex<Option<TcpStream>>>,
}

impl Watch {
    /// The objects that are there come first.
    pub fn start(cluster: &'static Cluster, path: String) -> Self {
        let (sender, events) = channel();
        let list = cluster.get(&path);
        for object in list["items"].as_array().unwrap() {
            let (revision, object) = (revision(object), object.clone());
            sender.send(Event { revision, is_removal: false, object }).unwrap();
        }
        let connect = || TcpStream::connect(&cluster.address).unwrap();
        let connection = Arc::new(Mutex::new(Some(connect())));
        let (shared, mut last) = (connection.clone(), revision(&list));
        std::thread::spawn(move || {
            // The server ends a watch that falls behind.
            while let Some(mut stream) =
                { shared.lock().unwrap().as_ref().map(|s| s.try_clone().unwrap()) }
            {
                let query = format!("watch=true&allowWatchBookmarks=true&resourceVersion={last}");
                _ = write!(stream, "GET {path}?{query} HTTP/1.0\r\nHost: localhost\r\n\r\n");
                let lines = BufReader::new(stream).lines().map_while(Result::ok);
                for mut event in lines.filter_map(|line| serde_json::from_str::<Value>(&line).ok())
                {
                    assert_ne!(event["type"], "ERROR", "the watch of {path} has a hole: {event}");
                    last = revision(&event["object"]);
                    if event["type"] != "BOOKMARK" {
                        let (is_removal, object) =
                            (event["type"] == "DELETED", event["object"].take());
                        _ = sender.send(Event { revision: last, is_removal, object });
                    }
                }
                shared.lock().unwrap().iter_mut().for_each(|stream| *stream = connect());
            }
        });
        Self { events, connection }
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        _ = self.connection.lock().unwrap().take().map(|stream| stream.shutdown(Shutdown::Both));
    }
}
