//! Calls OpenCL, and then overflows the stack of the thread that its argument names.
extern "C" {
    fn clFlush(queue: usize) -> i32;
}

#[allow(unconditional_recursion)]
fn descend(depth: u64) -> u64 {
    descend(depth + 1) + 1
}

fn main() {
    println!("{}", unsafe { clFlush(0) });
    if std::env::args().nth(1).unwrap() == "main" {
        descend(0);
    }
    std::thread::spawn(|| descend(0)).join().unwrap();
}
