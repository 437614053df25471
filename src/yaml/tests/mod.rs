mod editing;
mod random;
mod reading;
mod scanning;
