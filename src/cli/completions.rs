//! Shell completion scripts.

use clap::builder::PossibleValuesParser;
use clap::{Arg, CommandFactory};
use clap_complete::Shell;

use super::args::Cli;
use crate::Preset;
use crate::theme::Theme;

pub(super) fn generate_script(shell: Shell) -> String {
    let add_possible_values = |arg: Arg| match arg.get_id().as_str() {
        // Preset and theme names are listed only for bash, because other shells would then stop completing file names.
        _ if shell != Shell::Bash => arg,
        "recipe" | "name" => {
            arg.value_parser(PossibleValuesParser::new(Preset::ALL.iter().map(|preset| preset.name)))
        }
        "theme" => arg.value_parser(PossibleValuesParser::new(Theme::iter_built_in_names())),
        _ => arg,
    };
    let mut command = Cli::command().mut_subcommands(|subcommand| subcommand.mut_args(add_possible_values));
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "delvegen", &mut script);
    String::from_utf8_lossy(&script).into()
}
