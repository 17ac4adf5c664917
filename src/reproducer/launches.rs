//! Kernel launches, with their sizes and arguments.

use itertools::Itertools;

use super::cpp::{number, scalar_type};
use super::writer::{Result, Writer};
use crate::compile::Parameter;
use crate::device::command::{KernelLaunch, Stream};
use crate::document::Diagnostic;
use crate::scenario::expr::{Constant, Expr};
use crate::scenario::plan::RESIDENT_BLOCKS;
use crate::scenario::recipe::LaunchStep;

impl Writer<'_, '_, '_> {
    pub fn launch(
        &mut self,
        launch: &LaunchStep,
        first: &KernelLaunch,
        stream: Option<Stream>,
    ) -> Result<String> {
        let kernel = self.kernels.handle(first.kernel, self.gpu_of(stream));
        let block = self.size(&launch.geometry.block, &["block.x", "block.y", "block.z"], 1)?;
        let shared = self.size(launch.geometry.shared.as_slice(), &["launch.shared"], 0)?;
        self.names.0.insert(
            RESIDENT_BLOCKS.into(),
            format!("resident_blocks({kernel}, dim3({block}), {shared})"),
        );
        let grid = self.size(&launch.geometry.grid, &["grid.x", "grid.y", "grid.z"], 1)?;
        if shared != "0" && first.opt_in {
            self.lines.push(format!("(void)hipFuncSetAttribute({kernel}, hipFuncAttributeMaxDynamicSharedMemorySize, {shared});"));
        }
        let parameters = self.kernels.describe(first.kernel).parameters.as_deref();
        let arguments = launch
            .args
            .iter()
            .enumerate()
            .map(|(index, expr)| self.argument(expr, parameters.map(|all| &all[index])));
        let arguments: Vec<_> = arguments.try_collect()?;
        let function = if first.cooperative { "launch_cooperatively" } else { "launch" };
        let shape =
            format!("{kernel}, dim3({grid}), dim3({block}), {shared}, {}", self.stream(stream));
        let is_long = shape.len() + arguments.iter().map(String::len).sum::<usize>() > 80;
        let arguments = arguments.iter().enumerate().map(|(index, argument)| match index {
            0 if is_long => format!(",\n    {argument}"),
            _ => format!(", {argument}"),
        });
        Ok(format!("{function}({shape}{})", arguments.format("")))
    }

    /// Prints the sizes along each dimension, and makes `names`, such as `block.x`, refer to them
    /// from here on.
    fn size(&mut self, sizes: &[Expr], names: &[&str], default: i128) -> Result<String> {
        let mut texts = Vec::new();
        for (index, name) in names.iter().enumerate() {
            match sizes.get(index).map_or(Some(Constant::Int(default)), |size| {
                self.plan.scope.fold(size, &self.names)
            }) {
                Some(value) => {
                    texts.push(value.to_string());
                    self.plan.scope.define(name, value);
                    self.names.0.remove(*name);
                }
                None => {
                    texts.push(self.cpp(&sizes[index], None)?);
                    self.names.0.insert((*name).into(), format!("({})", texts[index]));
                }
            }
        }
        while texts.len() > 1 && texts.pop_if(|size| size == "1").is_some() {}
        Ok(texts.join(", "))
    }

    fn argument(&self, expr: &Expr, parameter: Option<&Parameter>) -> Result<String> {
        if let Some(value) = self.value_named(expr)? {
            return Ok(value);
        }
        if expr.as_variable() == Some("nullptr") {
            return Ok("(void*)nullptr".into());
        }
        if expr.pointer_bases().iter().any(|base| self.plan.scope.slot(&base.text).is_some()) {
            return self.pointer(expr);
        }
        let unknown =
            || Diagnostic::new(&expr.span, "a reproducer cannot tell this argument's type");
        let scalar = self.plan.number_type(expr, parameter).ok_or_else(unknown)?;
        let value = if scalar.is_native() {
            self.cpp(expr, Some(scalar))?
        } else {
            self.require_same_in_every_round(&[expr])?;
            number(scalar, self.plan.scope.bits(expr, scalar)?)
        };
        let kind = scalar_type(scalar);
        Ok(if kind.contains(' ') {
            format!("static_cast<{kind}>({value})")
        } else {
            format!("{kind}({value})")
        })
    }
}
