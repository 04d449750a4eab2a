mod checks;
mod client;
mod jobs;
