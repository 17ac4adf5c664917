//! From checks to a status, by way of the scenario's quirks and hints.

use std::sync::LazyLock;

use serde::Deserialize;

use super::{Execution, Status, Stop};
use crate::scenario::expr::{Constant, Expr, Scope};
use crate::scenario::recipe::{Quirk, Rule};
use crate::scenario::{Argument, Instance};

/// Known ways in which any kernel goes wrong, from `assets/hazards.toml`.
static HAZARDS: LazyLock<Vec<Rule>> = LazyLock::new(|| {
    #[derive(Deserialize)]
    struct File {
        hazard: Vec<Hazard>,
    }
    #[derive(Deserialize)]
    struct Hazard {
        when: String,
        why: String,
        source: String,
    }
    let file: File =
        toml::from_str(include_str!("../../assets/hazards.toml")).expect("the hazards are valid");
    let rule = |Hazard { when, why, source }| Rule {
        when: Expr::parse(&when, 0).expect("the hazards are valid"),
        says: why,
        source: Some(source),
    };
    file.hazard.into_iter().map(rule).collect()
});

impl Execution<'_> {
    /// Sets the status. `explains` says whether what was observed is exactly what a quirk describes.
    pub(super) fn judge(
        &mut self,
        scope: &Scope<'_>,
        explains: impl Fn(&Quirk) -> Result<bool, Stop>,
    ) -> Result<(), Stop> {
        let complaint =
            self.outcome.checks.iter().find(|check| !check.passed).map(|check| check.complaint());
        for quirk in
            self.job.recipe.quirks.iter().filter(|quirk| quirk.required || complaint.is_some())
        {
            let verdict = match &complaint {
                _ if !quirk.applies(scope)? => continue,
                Some(_) if !explains(quirk)? => continue,
                Some(_) => (Status::Quirk, quirk.rule.says.clone()),
                None => (
                    Status::Fail,
                    format!(
                        "the result is the portable one, but this device is documented to differ: {}",
                        quirk.rule.says
                    ),
                ),
            };
            (self.outcome.status, self.outcome.reason) = verdict;
            self.outcome.source.clone_from(&quirk.rule.source);
            return Ok(());
        }
        match complaint {
            Some(complaint) => {
                (self.outcome.status, self.outcome.reason) = (Status::Fail, complaint);
                self.add_hint(scope);
            }
            None => self.outcome.status = Status::Pass,
        }
        Ok(())
    }

    pub(super) fn add_hint(&mut self, scope: &Scope<'_>) {
        self.hint_from(&self.job.recipe.hints, scope);
    }

    /// Looks for a hazard of the memory that each wrong buffer lies in.
    pub(super) fn add_hazard(&mut self, mut instance: Instance<'_>) {
        if self.outcome.status != Status::Fail {
            return;
        }
        for (arg, argument) in instance.recipe.args.iter().zip(&instance.arguments) {
            let is_wrong =
                self.outcome.checks.iter().any(|check| !check.passed && check.name == arg.name);
            if let (Argument::Buffer { memory, .. }, true) = (argument, is_wrong) {
                instance.scope.define("memory".into(), Constant::Text(memory.to_string()));
                self.hint_from(&HAZARDS, &instance.scope);
            }
        }
    }

    fn hint_from(&mut self, rules: &[Rule], scope: &Scope<'_>) {
        if let Some(rule) = rules
            .iter()
            .find(|rule| self.outcome.hint.is_none() && scope.holds(&rule.when) == Ok(true))
        {
            self.outcome.hint = Some(rule.says.clone());
            self.outcome.source.clone_from(&rule.source);
        }
    }
}
