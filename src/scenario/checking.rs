//! The parts of a scenario that concern the checker.

use std::path::Path;
use std::sync::{Arc, LazyLock};

use regex::Regex;

use super::Scenario;
use super::recipe::{Action, Recipe};
use crate::device::{Finding, FindingKind};
use crate::document::{Diagnostic, FileError};

impl Recipe {
    pub fn checks_results(&self) -> bool {
        self.buffers().any(|(_, buffer)| !buffer.expectation.is_empty())
            || !self.expect_output.is_empty()
            || self.checks.iter().any(|rule| rule.when.results().next().is_some())
            || self
                .all_steps()
                .iter()
                .any(|step| matches!(step.action, Action::Check { .. } | Action::Query { .. }))
    }

    /// Whether the scenario has no expectation at all, so that only the checker can fail a case.
    pub fn expects_nothing(&self) -> bool {
        let expects_error = self.all_steps().iter().any(|step| step.expect_error.is_some());
        self.procedure.is_none() && !expects_error && !self.checks_results()
    }

    /// Whether the scenario accepts the finding as deliberate.
    pub fn allows(&self, kind: FindingKind, buffer: Option<&str>) -> bool {
        let mut named = self.buffers().filter(|(arg, _)| buffer == Some(&arg.name));
        self.allow.contains(&kind) || named.any(|(_, buffer)| buffer.allow.contains(&kind))
    }
}

impl Scenario {
    /// Refuses a scenario that a run could neither pass nor fail.
    pub fn require_expectation(self: Arc<Self>) -> Result<Arc<Self>, FileError> {
        if !self.recipe.expects_nothing() {
            return Ok(self);
        }
        let span =
            self.recipe.buffers().last().map_or(&self.recipe.kernel_span, |(arg, _)| &arg.span);
        let why = "the scenario checks nothing; give a buffer an `expect`, or the launch an `expect_error` or \
                   `expect_output`. `hipscope check` needs none";
        Err(self.document.explain(&Diagnostic::new(span, why)))
    }

    /// Whether the size of a wave could matter to the kernel.
    pub fn uses_waves(&self) -> bool {
        static SIGN: LazyLock<Regex> = LazyLock::new(|| {
            let pattern = "warpSize|volatile|_groups|__(?:shfl|ballot|any|all|match|reduce|syncwarp|activemask|lane_id)";
            Regex::new(pattern).expect("the pattern is valid")
        });
        self.source().is_some_and(|source| SIGN.is_match(&source.text))
    }

    /// Completes the findings' sites with paths as the user would type them, and with the text of
    /// each step that they point to.
    pub fn locate(&self, findings: &mut [Finding]) {
        let folder = self.code_path.as_deref().and_then(Path::parent).unwrap_or(Path::new(""));
        for site in findings.iter_mut().flat_map(|finding| &mut finding.sites) {
            let is_step = site.thread.is_none();
            let path = if is_step { self.document.path.clone() } else { folder.join(&site.file) };
            site.file = path.display().to_string();
            if is_step {
                // A step's line is that of its `[[step]]`, and the next says what it does.
                let mut lines = self
                    .document
                    .text
                    .lines()
                    .skip(site.line.saturating_sub(1) as usize)
                    .map(str::trim);
                site.text =
                    lines.find(|line| !line.starts_with(['[', '#'])).unwrap_or_default().to_owned();
            }
        }
    }
}
