//! Screen, input and clipboard on X11, against real applications.

#![cfg(target_os = "linux")]

mod capture;
mod clipboard;
mod elements;
mod own_windows;
mod paster;
mod person;
mod pointer;
mod protected;
mod stage;
mod typing;
