//! Which of a scenario's cases do the same work, so that `bench` can rank them.
//!
//! An axis says either what is computed, as a size does, or how, as a tile's width does. Cases are
//! ranked together if they differ only on axes of the second kind.

use std::sync::Arc;

use itertools::Itertools;

use super::expr::{Constant, Expr, Scope};
use super::plan::{BLOCK, GRID, Plan, SHARED};
use super::recipe::{Action, BufferRecipe, Recipe, Template, Values};
use super::{Axis, Case, SCALE, Scenario, Type};
use crate::device::DeviceInfo;

/// How many values of an axis are tried, to see whether it changes the amount of work.
const TRIED_VALUES: usize = 64;

/// How much a case computes: the amounts that `[measure]` states, or else the sizes of its buffers.
#[derive(PartialEq)]
struct WorkSize {
    amounts: Vec<Constant>,
    buffers: Vec<(Type, Option<usize>)>,
}

impl Scenario {
    /// For each axis, whether its values are different ways to do the same work.
    pub fn ranked_axes(self: &Arc<Self>, device: &DeviceInfo) -> Vec<bool> {
        if let Some((listed, _)) = &self.recipe.measure.rank {
            let is_listed =
                |axis: &Axis| listed.contains(&axis.name) || axis.name.starts_with("launch.");
            return self.axes.iter().map(is_listed).collect();
        }
        let mut cases = self.cases().filter(|case| !case.is_omitted(None)).take(TRIED_VALUES);
        let first = cases.find_map(|case| Some((case.work_size(device)?, case)));
        let changes_size = |axis: usize| {
            let Some((size, case)) = &first else { return false };
            let start = case.index - case.position(axis) * self.stride(axis);
            let positions = 0..self.axes[axis].values.len().min(TRIED_VALUES);
            let others = positions.map(|position| self.case(start + position * self.stride(axis)));
            others.filter_map(|other| other.work_size(device)).any(|other| other != *size)
        };
        let of_values = self.recipe.names_behind_values();
        let is_ranked = |(index, axis): (usize, &Axis)| {
            self.recipe.procedure.is_none()
                && !of_values.contains(&axis.name)
                && !changes_size(index)
        };
        self.axes.iter().enumerate().map(is_ranked).collect()
    }
}

impl Case {
    /// `n=4096`: what this case has in common with those that it is ranked against. It is `None`
    /// if no [ranked axis](Scenario::ranked_axes) has a second value.
    pub fn work(&self, ranked_axes: &[bool]) -> Option<String> {
        let axes = self.scenario.axes.iter().enumerate();
        let (ranked, others): (Vec<_>, Vec<_>) = axes.partition(|(index, _)| ranked_axes[*index]);
        let part = |(index, axis): (usize, &Axis)| axis.id_part(&axis.values[self.position(index)]);
        let id: String = others.into_iter().map(part).collect();
        let has_rivals = ranked.iter().any(|(_, axis)| axis.values.len() > 1);
        has_rivals.then(|| id.trim_start_matches('/').to_owned())
    }

    /// `None` if the case has a mistake, or if its sizes depend on the compiled kernel.
    fn work_size(&self, device: &DeviceInfo) -> Option<WorkSize> {
        let (recipe, variant) = (&*self.scenario.recipe, self.variant());
        let mut scope = Scope::new(&variant, Some(device));
        if recipe.measure.scale.is_some() {
            scope.define(SCALE, Constant::Int(1));
        }
        let scope = Plan::trial_of_inputs(recipe, &variant, scope).ok()?.scope;
        let stated = recipe.measure.bytes.iter().chain(&recipe.measure.flops);
        let amounts: Vec<_> = stated.map(|amount| scope.evaluate(amount)).try_collect().ok()?;

        // Inputs measure the work better than outputs. The length of an output, such as one of partial sums, may vary
        // with the way that it is computed.
        let has_inputs = recipe.buffers().any(|(_, buffer)| buffer.init.is_some());
        let compared = recipe.buffers().filter(|(_, buffer)| buffer.init.is_some() || !has_inputs);
        let compared = compared.filter_map(|(arg, _)| Some(&scope.buffers[scope.slot(&arg.name)?]));
        let buffers = compared.map(|it| (it.kind, amounts.is_empty().then_some(it.len))).collect();
        Some(WorkSize { amounts, buffers })
    }
}

impl Recipe {
    /// The names that the values of the inputs and of the expected results depend on.
    fn names_behind_values(&self) -> Vec<String> {
        let inputs =
            self.buffers().flat_map(|(_, buffer)| &buffer.init).flat_map(Values::expressions);
        let files = self.data_files().flat_map(|file| &file.name);
        let holes = files.flat_map(Template::holes).flatten().collect_vec();
        let mut names = self.names_behind(inputs.chain(&holes));
        if self.measure.bytes.is_some() || self.measure.flops.is_some() {
            return names;
        }
        let mut results = self.expectations().flat_map(|it| it.expressions()).collect_vec();
        results.extend(self.checks.iter().map(|check| &check.when));
        if self.compares_with_host() {
            results.extend(self.fields().flat_map(|field| field.expressions()));
        }
        // Leave out the names that also set a buffer's length, since the sizes are compared anyway.
        let of_lengths = self.names_behind(self.buffers().flat_map(|(_, buffer)| &buffer.len));
        let of_results = self.names_behind(results.into_iter());
        names.extend(of_results.into_iter().filter(|name| !of_lengths.contains(name)));

        names.extend(self.names_behind_output_counts());
        names
    }

    /// The names that make an output longer without changing its formula, and so add work. That
    /// leaves out outputs that are padded, and those that have an element for each block.
    fn names_behind_output_counts(&self) -> Vec<String> {
        let of_steps = self.all_steps().into_iter().filter_map(|step| match &step.action {
            Action::Launch(launch) => Some(&launch.geometry),
            _ => None,
        });
        let launches = self.launch.iter().chain(of_steps).collect_vec();
        let of_blocks = self.names_behind(launches.iter().flat_map(|launch| &launch.block));
        let is_grid = |len: &Expr| {
            let mut sizes = launches.iter().flat_map(|launch| &launch.grid);
            GRID.iter().any(|name| len.mentions(name))
                || sizes.any(|size| size.to_string() == len.to_string())
        };
        let mut names = Vec::new();
        for (_, BufferRecipe { len, expectation, .. }) in self.buffers() {
            if expectation.values.is_some()
                && expectation.only.is_none()
                && !len.iter().any(is_grid)
            {
                let of_formula = self.names_behind(expectation.expressions().into_iter());
                let of_length = self.names_behind(len.iter()).into_iter();
                names.extend(
                    of_length.filter(|it| !of_formula.contains(it) && !of_blocks.contains(it)),
                );
            }
        }
        names
    }

    /// The names in these expressions, and in the scalar arguments and the launch's sizes that they
    /// use.
    fn names_behind<'e>(&self, expressions: impl Iterator<Item = &'e Expr>) -> Vec<String> {
        let names_in = |expr: &Expr| expr.uses().iter().map(|it| it.0.text.clone()).collect_vec();
        let mut names = expressions.flat_map(names_in).collect_vec();
        let mut unvisited = self.fields().map(|it| (&*it.name, it.expressions())).collect_vec();
        if let Some(launch) = &self.launch {
            let sizes = [
                (GRID.as_slice(), &*launch.grid),
                (&BLOCK, &launch.block),
                (&SHARED, launch.shared.as_slice()),
            ];
            let sizes = sizes.into_iter().flat_map(|(names, sizes)| names.iter().zip(sizes));
            unvisited.extend(sizes.map(|(name, size)| (*name, std::slice::from_ref(size))));
        }
        while let Some(used) =
            unvisited.iter().position(|(own, _)| names.iter().any(|it| it == own))
        {
            names.extend(unvisited.swap_remove(used).1.iter().flat_map(names_in));
        }
        names
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::device::host;
    use crate::scenario::Origin;

    /// The ranked ones of the axes `n` and `t`, for a launch of `n / t` blocks of `t` threads.
    fn ranked(arguments: &str, more: &str) -> String {
        let folder = tempfile::tempdir().unwrap();
        let text = format!(
            "kernel = 'k'\naxes = {{ n = [100, 200], t = [4, 8] }}\n\
             launch = {{ grid = '(n + t - 1) / t', block = 't' }}\narg = [{arguments}]\n{more}"
        );
        let text = text.replace("{ name", "{ type = 'int', name");
        std::fs::write(folder.path().join("k.toml"), text).unwrap();
        std::fs::write(folder.path().join("k.hip"), "__global__ void k() {}").unwrap();
        let scenario = Scenario::load(&folder.path().join("k.toml"), Origin::Path).unwrap();
        let axes = scenario.axes.iter().zip(scenario.ranked_axes(&host::info()));
        axes.filter(|(_, is_ranked)| *is_ranked).map(|(axis, _)| &axis.name).join(" ")
    }

    #[test]
    fn an_axis_is_ranked_unless_it_changes_what_is_computed() {
        let input = "{ name = 'in', len = 'n', init = 'i' }";
        let padded = "{ name = 'in', len = 'grid.x * t', init = 'i < n', expect = 0 }";
        let partial_sums = "{ name = 'out', len = 'n / t', expect = 'sum(k, t, in[i * t + k])' }";
        let by_host = "{ name = 'out', len = 8, expect = { same_as = 'host' } }, { name = 'rounds', value = 'n' }";
        for (arguments, more, expected) in [
            (&*format!("{input}, {{ name = 'out', len = 'n', expect = 'in[i]' }}"), "", "t"),
            (&format!("{input}, {{ name = 'out', len = 'n', expect = 'in[i] + t' }}"), "", ""),
            (&format!("{input}, {partial_sums}"), "", "t"),
            (&format!("{input}, {partial_sums}"), "measure.rank = ['n']", "n"),
            (padded, "", ""),
            (padded, "measure.bytes = '4 * n'", "t"),
            (
                "{ name = 'out', len = 'n' }",
                "check = [{ that = 'result.out[0] == 1', name = 'one' }]",
                "t",
            ),
            (by_host, "", "t"),
            (
                "{ name = 'in', init = [1] }, { name = 'out', len = 'grid.x', expect = 1 }",
                "",
                "n t",
            ),
            (
                "{ name = 'in', init = [1] }, { name = 'out', len = 'n', only = 'i < 9', expect = 1 }",
                "",
                "n t",
            ),
            (
                "{ name = 'in', init = [1, 2] }, { name = 'out', len = 'n', expect = 'in[i % 2]' }",
                "",
                "t",
            ),
            (&format!("{input}, {{ name = 'out', len = 'n', expect = 'i % block.x' }}"), "", ""),
        ] {
            assert_eq!(ranked(arguments, more), expected, "{arguments} {more}");
        }
    }
}
