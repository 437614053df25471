//! x
mod data;
mod yaml;
