#[derive(clap::Subcommand)]
pub enum Command {
    Check,
}

pub fn run(command: Command) -> anyhow::Result<()> {
    Ok(())
}
