use super::{Context, Exit, args};
pub async fn open(_c: &Context, _a: args::Open) -> anyhow::Result<Exit> {
    Ok(Exit::Fine)
}
