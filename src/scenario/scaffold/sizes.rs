//! The sizes of a first scenario for a kernel: the program's own where it shows them, and otherwise
//! guesses that fit each other.

use indexmap::IndexMap;
use itertools::Itertools;

use crate::compile::{CppType, Integer, SourceKernel, SourceParameter};
use crate::scenario::Type;

/// What the host can check in a few seconds.
const MAX_THREADS: i64 = 1 << 16;
const MAX_ELEMENTS: i64 = 1 << 22;
const MAX_LENGTH_FACTOR: i64 = 16;

const GUESSED_SHARED: i64 = 16 << 10;
/// The bytes of a row of 64 elements of any type.
const GUESSED_PITCH: i64 = 1024;

#[derive(Clone)]
pub struct Size {
    pub integer: Integer,
    pub is_guess: bool,
}

impl Size {
    fn known(integer: Integer) -> Self {
        Self { integer, is_guess: false }
    }

    fn guessed(integer: Integer) -> Self {
        Self { integer, is_guess: true }
    }
}

pub struct Sizes {
    pub variables: Values,
    pub grid: Vec<Integer>,
    pub is_grid_guessed: bool,
    pub shared: Size,
    /// For each parameter, an integer's value or a buffer's length in the kernel's own elements.
    pub parameters: Vec<Option<Size>>,
    /// The same for each parameter's members, where the program shows it.
    pub fields: Vec<Vec<Option<Size>>>,
    /// For each parameter that points past the start of an allocation that another one shares, by
    /// how many elements.
    pub offsets: Vec<Option<Integer>>,
    /// For a buffer of which nothing is known.
    pub ample_len: Integer,
}

type Values = IndexMap<String, i64>;

impl Sizes {
    pub fn of(kernel: &SourceKernel) -> Self {
        let from_launch = kernel.grid.as_ref().and_then(|grid| Self::from_launch(kernel, grid));
        let mut sizes = from_launch.unwrap_or_else(|| Self::guessed(kernel));
        let farthest = sizes.offsets.iter().flatten().max_by_key(|offset| sizes.value(offset));
        let farthest = farthest.cloned().unwrap_or(Integer::Literal(0));
        sizes.ample_len = Integer::binary("+", sizes.ample_len(kernel), farthest);
        for (parameter, size) in kernel.parameters.iter().zip(&mut sizes.parameters) {
            if let Some(factor) = length_factor(parameter).filter(|_| size.is_none()) {
                *size = Some(Size::guessed(product([
                    sizes.ample_len.clone(),
                    Integer::Literal(factor),
                ])));
            }
        }
        sizes
    }

    pub fn value(&self, integer: &Integer) -> Option<i64> {
        integer.value_with(&|name| self.variables.get(name).copied())
    }

    /// Those of the parameters and of their members.
    pub fn of_arguments(&self) -> impl Iterator<Item = &Size> {
        self.parameters.iter().chain(self.fields.iter().flatten()).flatten()
    }

    /// `None` if no values of its variables make sense of the launch.
    fn from_launch(kernel: &SourceKernel, grid: &[Integer]) -> Option<Self> {
        // Nothing would make a length fit the launch if only the length has some unknown variable.
        let all =
            kernel.parameters.iter().chain(kernel.parameters.iter().flat_map(|it| &it.fields));
        let numbers = all.filter(|it| is_integer(&it.kind)).filter_map(|it| it.integer.as_ref());
        let launched = grid.iter().chain(numbers).flat_map(Integer::variables).collect_vec();
        let is_tied = |name: &&str| launched.contains(name) || kernel.variables[*name].is_some();
        let size = |parameter: &SourceParameter| match &parameter.kind {
            CppType::Pointer(target) => {
                parameter.integer.as_ref().filter(|bytes| bytes.variables().iter().all(is_tied))?;
                let element = target.size().or(is_void(target).then_some(1))?;
                let element = Integer::Literal(element.try_into().ok()?);
                Some(Size::known(Integer::binary("/", parameter.integer.clone()?, element)))
            }
            kind if is_integer(kind) => Some(match &parameter.integer {
                Some(integer) => Size::known(integer.clone()),
                None => Size::guessed(Integer::Literal(usual_value(parameter).unwrap_or(1))),
            }),
            _ => None,
        };
        let known = |field| size(field).filter(|size| !size.is_guess);
        let mut sizes = Self {
            fields: kernel
                .parameters
                .iter()
                .map(|it| it.fields.iter().map(known).collect())
                .collect(),
            offsets: kernel.parameters.iter().map(|it| shared_offset(it, kernel)).collect(),
            variables: Values::new(),
            grid: grid.to_vec(),
            is_grid_guessed: false,
            shared: kernel.shared.clone().map_or_else(|| guessed_shared(kernel), Size::known),
            parameters: kernel.parameters.iter().map(size).collect(),
            ample_len: Integer::Literal(1),
        };
        let extents = sizes.extents(kernel).flat_map(Integer::variables).map(str::to_owned);
        let extents = extents.unique().collect_vec();
        let unknown = extents.iter().filter(|name| kernel.variables[*name].is_none()).count();
        let guesses = if unknown == 1 && grid.len() == 1 {
            [1024, 64, 16, 1 << 14, 1 << 18]
        } else {
            [64, 16, 256, 1024, 4]
        };

        let mut fallback = None;
        for (halvings, guess) in (0..24).cartesian_product(guesses) {
            let value = |(name, own): (&String, &Option<i64>)| {
                let value = match *own {
                    Some(own) if extents.contains(name) => {
                        // A count of blocks leaves no block partly filled.
                        let counts_blocks = grid.contains(&Integer::Variable(name.clone()));
                        halved(own, halvings, if counts_blocks { &[] } else { &kernel.block })
                    }
                    Some(own) => own,
                    None if extents.contains(name) => guess,
                    None if is_pitch(name) => GUESSED_PITCH,
                    None => 1,
                };
                (name.clone(), value)
            };
            sizes.variables = kernel.variables.iter().map(value).collect();
            match sizes.is_affordable(kernel) {
                Some(true) => return Some(sizes),
                Some(false) => drop(fallback.get_or_insert(sizes.variables.clone())),
                None => {}
            }
        }
        Some(Self { variables: fallback?, ..sizes })
    }

    /// The parameters and their members, each with its size.
    fn arguments<'a>(
        &'a self,
        kernel: &'a SourceKernel,
    ) -> impl Iterator<Item = (&'a SourceParameter, &'a Option<Size>)> {
        let fields = kernel.parameters.iter().flat_map(|it| &it.fields);
        let parameters = kernel.parameters.iter().zip(&self.parameters);
        parameters.chain(fields.zip(self.fields.iter().flatten()))
    }

    /// The grid's sizes, and the buffers' lengths.
    fn extents<'a>(&'a self, kernel: &'a SourceKernel) -> impl Iterator<Item = &'a Integer> {
        let buffers =
            self.arguments(kernel).filter(|(it, _)| matches!(it.kind, CppType::Pointer(_)));
        self.grid.iter().chain(buffers.filter_map(|(_, len)| Some(&len.as_ref()?.integer)))
    }

    fn threads(&self, kernel: &SourceKernel) -> Integer {
        let block = Integer::Literal(kernel.block.iter().product());
        product(self.grid.iter().cloned().chain([block]))
    }

    /// `None` if these are no sizes at all.
    fn is_affordable(&self, kernel: &SourceKernel) -> Option<bool> {
        let positive = |integer| self.value(integer).filter(|value| *value > 0);
        let extents: Vec<_> = self.extents(kernel).map(positive).collect::<Option<_>>()?;
        let mut others = self.of_arguments().chain([&self.shared]);
        others.try_for_each(|size| self.value(&size.integer).map(drop))?;
        let threads = self.value(&self.threads(kernel))?;
        Some(threads <= MAX_THREADS && extents.iter().all(|extent| *extent <= MAX_ELEMENTS))
    }

    /// Takes each integer for a size, unless its name says otherwise, and covers the first of them.
    fn guessed(kernel: &SourceKernel) -> Self {
        let is_size = |it: &&SourceParameter| is_integer(&it.kind) && usual_value(it).is_none();
        let name = |parameter: &SourceParameter| parameter.name.clone();
        let names = kernel.parameters.iter().filter(is_size).map(name).collect_vec();
        let is_flat = names.len() == 1 && kernel.dimensions == 1;
        let value = match names.len().max(kernel.dimensions) {
            _ if is_flat => 4 * kernel.block.iter().product::<i64>(),
            ..=3 => 64,
            _ => 16,
        };
        let blocks = |(axis, threads): (usize, &i64)| {
            let size = names.get(axis).or(names.first()).cloned().map(Integer::Variable);
            match size {
                // Such a kernel may want a block for each row, or a thread.
                Some(size) if !is_flat && kernel.dimensions == 1 => size,
                Some(size) => size.divided_up(Integer::Literal(*threads)),
                None => Integer::Literal(1),
            }
        };
        let size = |parameter: &SourceParameter| {
            is_integer(&parameter.kind).then(|| match usual_value(parameter) {
                Some(value) => Size::guessed(Integer::Literal(value)),
                None => Size::known(Integer::Variable(name(parameter))),
            })
        };
        let shared = kernel.shared.as_ref().and_then(Integer::value).map(Integer::Literal);
        Self {
            grid: kernel.block.iter().enumerate().map(blocks).collect(),
            is_grid_guessed: true,
            shared: shared.map_or_else(|| guessed_shared(kernel), Size::known),
            parameters: kernel.parameters.iter().map(size).collect(),
            offsets: vec![None; kernel.parameters.len()],
            fields: vec![Vec::new(); kernel.parameters.len()],
            variables: names.into_iter().map(|name| (name, value)).collect(),
            ample_len: Integer::Literal(1),
        }
    }

    /// A length that is too short gives a false alarm, so this errs on the long side.
    fn ample_len(&self, kernel: &SourceKernel) -> Integer {
        let value = |integer: &Integer| self.value(integer).unwrap_or(i64::MAX);
        let integers = self.arguments(kernel).filter(|(it, _)| is_integer(&it.kind));
        let integers = integers.filter_map(|(_, size)| Some(size.as_ref()?.integer.clone()));
        let sizes =
            integers.filter(|it| value(it) > 1).sorted_by_key(|it| -value(it)).collect_vec();
        let threads = self.threads(kernel);
        let block: i64 = kernel.block.iter().product();
        if let ([count], 1) = (&sizes[..], kernel.dimensions)
            && value(count) > value(&threads) - block
        {
            return count.clone();
        }
        let factors = sizes.iter().cycle().take(sizes.len().max(kernel.dimensions));
        let mut all = Integer::Literal(1);
        for factor in factors {
            let wider = product([all.clone(), factor.clone()]);
            if value(&wider) <= MAX_ELEMENTS || all == Integer::Literal(1) {
                all = wider;
            }
        }
        let per_thread = Integer::Literal(value(&threads).saturating_mul(8));
        if value(&all) >= value(&per_thread) { all } else { per_thread }
    }
}

fn product(factors: impl IntoIterator<Item = Integer>) -> Integer {
    factors.into_iter().fold(Integer::Literal(1), |all, it| Integer::binary("*", all, it))
}

/// Keeps the remainder by each side of the `block`. A kernel may rely on there being none, and a
/// missing bounds check shows only if there is one.
fn halved(size: i64, times: u32, block: &[i64]) -> i64 {
    const TILE: i64 = 1024;
    let least = (size >> times).max(1);
    // A block may cover a tile of several elements for each thread.
    let tile = if least >= TILE { TILE } else { 1 << size.trailing_zeros().min(TILE.ilog2()) };
    let common_multiple = |unit: i64, side: &i64| {
        (1..=*side).map(|times| unit * times).find(|it| it % side == 0).unwrap_or(unit)
    };
    least + (size - least) % block.iter().fold(tile, common_multiple)
}

fn guessed_shared(kernel: &SourceKernel) -> Size {
    let is_needed = kernel.has_dynamic_shared || kernel.launch_place.is_some();
    Size::guessed(Integer::Literal(if is_needed { GUESSED_SHARED } else { 0 }))
}

/// The value for an integer whose name or type shows that it is no size.
fn usual_value(parameter: &SourceParameter) -> Option<i64> {
    let name = parameter.name.to_lowercase();
    let has = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
    if has(&["offset", "start", "begin", "first", "index", "idx"]) {
        return Some(0);
    }
    if is_pitch(&name) {
        return Some(GUESSED_PITCH);
    }
    let is_small = parameter.kind.size() == Some(1) || name.is_empty();
    let others = [
        "stride",
        "step",
        "stage",
        "pass",
        "iter",
        "repeat",
        "seed",
        "flag",
        "mode",
        "val",
        "per_thread",
    ];
    (is_small || has(&others)).then_some(1)
}

/// The scenario's type for a number or a vector.
pub fn element(kind: &CppType) -> Option<Type> {
    match kind {
        CppType::Named(name) => name.parse().ok(),
        _ => None,
    }
}

/// The 4 of a buffer of `4 * count` elements, which holds whatever `count` is guessed to be.
fn length_factor(pointer: &SourceParameter) -> Option<i64> {
    let CppType::Pointer(target) = &pointer.kind else { return None };
    let bytes = pointer.integer.as_ref().filter(|bytes| bytes.value().is_none())?;
    let factor = bytes.value_with(&|_| Some(1))?.checked_div(target.size()?.try_into().ok()?)?;
    (2..=MAX_LENGTH_FACTOR).contains(&factor).then_some(factor)
}

fn is_pitch(name: &str) -> bool {
    name.to_lowercase().contains("pitch")
}

fn shared_offset(pointer: &SourceParameter, kernel: &SourceKernel) -> Option<Integer> {
    let CppType::Pointer(target) = &pointer.kind else { return None };
    element(target)?;
    let sharers = kernel.parameters.iter().filter(|other| other.shares_allocation_with(pointer));
    pointer.offset.clone().filter(|offset| *offset != Integer::Literal(0) && sharers.count() > 1)
}

fn is_integer(kind: &CppType) -> bool {
    element(kind).is_some_and(|it| it.components == 1 && !it.scalar.is_float())
}

fn is_void(kind: &CppType) -> bool {
    matches!(kind, CppType::Named(name) if name == "void")
}
