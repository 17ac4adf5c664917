//! The order in which arguments and the sizes of `[launch]` are evaluated.

use super::Result;
use crate::document::Diagnostic;
use crate::scenario::Axis;
use crate::scenario::expr::{Expr, Use};
use crate::scenario::recipe::{ArgKind, Definition, Recipe};

const MAX_ARGS: usize = 256;

/// What must hold of the arguments before they can be put in [`order`].
pub fn check_args(recipe: &Recipe, axes: &[Axis]) -> Result {
    if let Some(extra) = recipe.args.get(MAX_ARGS) {
        return Err(Diagnostic::new(
            &extra.span,
            format!("a scenario may have at most {MAX_ARGS} arguments and buffers"),
        ));
    }
    for arg in &recipe.args {
        let name = &arg.name;
        let message = match (axes.iter().any(|axis| axis.name == *name), arg.forwards_axis()) {
            (true, false) => format!(
                "there is already an axis called `{name}`; rename one, or pass it with `value = \"{name}\"`"
            ),
            (false, true) => {
                format!("`{name}` depends on itself, as there is no axis of that name")
            }
            _ => continue,
        };
        return Err(Diagnostic::new(&arg.span, message));
    }
    Ok(())
}

/// An order of evaluation in which nothing comes before what it uses.
pub fn order(recipe: &Recipe) -> Result<Vec<Definition>> {
    fn visit(
        recipe: &Recipe,
        definition: Definition,
        path: &mut Vec<Definition>,
        order: &mut Vec<Definition>,
    ) -> Result {
        if order.contains(&definition) {
            return Ok(());
        }
        path.push(definition);
        for (name, _) in recipe
            .inputs(definition)
            .into_iter()
            .flat_map(Expr::uses)
            .filter(|(_, usage)| !matches!(usage, Use::Function(_)))
        {
            let needed = match name
                .text
                .split_once('.')
                .map_or((name.text.as_str(), false), |(head, _)| (head, true))
            {
                ("grid" | "block" | "launch", true) if recipe.launch.is_none() => None,
                ("grid", true) => Some(Definition::Grid),
                ("block", true) => Some(Definition::Block),
                ("launch", true) => Some(Definition::Shared),
                (head, _) => {
                    recipe.args.iter().position(|arg| arg.name == head).map(Definition::Arg)
                }
            };
            match needed {
                // An argument may use its own name, to mean an axis or an earlier field of the same
                // struct.
                Some(Definition::Arg(index))
                    if definition == Definition::Arg(index)
                        && (recipe.args[index].forwards_axis()
                            || matches!(recipe.args[index].kind, ArgKind::Struct(_))) => {}
                Some(needed) if path.contains(&needed) => {
                    return Err(Diagnostic::new(
                        &name.span,
                        format!("`{}` depends on itself", name.text),
                    ));
                }
                Some(needed) => visit(recipe, needed, path, order)?,
                None => {}
            }
        }
        order.extend(path.pop());
        Ok(())
    }
    let mut order = Vec::new();
    let sizes = recipe
        .launch
        .iter()
        .flat_map(|_| [Definition::Block, Definition::Grid, Definition::Shared]);
    for definition in (0..recipe.args.len()).map(Definition::Arg).chain(sizes) {
        visit(recipe, definition, &mut Vec::new(), &mut order)?;
    }
    Ok(order)
}
