//! The `delvegen` command.

fn main() -> std::process::ExitCode {
    delvegen::cli::run_command(std::env::args_os()).into()
}
