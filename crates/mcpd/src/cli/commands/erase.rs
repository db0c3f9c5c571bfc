use crate::cli::view::Output;

#[derive(clap::Args)]
pub struct Args {}

pub fn run(args: &Args, out: &mut Output) -> anyhow::Result<()> {
    Ok(())
}
