//! The argument of `--with` and `--set`.

use std::str::FromStr;

use itertools::Itertools;

/// `dtype=float,double`, or `dtype=float,memory=device`.
#[derive(Clone, Debug, PartialEq)]
pub struct Assignment(Vec<(String, String)>);

impl FromStr for Assignment {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut axis = "";
        let pair = |part| {
            let value;
            (axis, value) = str::split_once(part, '=').unwrap_or((axis, part));
            let pair = (axis.trim().to_owned(), value.trim().to_owned());
            if pair.0.is_empty() || pair.1.is_empty() {
                Err("expected AXIS=VALUE".to_owned())
            } else {
                Ok(pair)
            }
        };
        text.split(',').map(pair).try_collect().map(Self)
    }
}

impl Assignment {
    pub fn pairs(&self) -> &[(String, String)] {
        &self.0
    }
}
