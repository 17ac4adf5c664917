//! From a tree to closures: names, operators, branches and sums.

use super::ast::{Expr, Name, Node, Operator, RESULT_PREFIX};
use super::buffer::Buffer;
use super::constant::Constant;
use super::error::EvalError;
use super::formula::{
    BLOCK, Bound, EvalFrame, EvalStop, MAX_NESTED_SUMS, Numeric, OpResult, Point, Term,
};
use super::functions::{self, CallSite};
use super::scope::{STEP_NUMBER, Scope};
use crate::document::{Diagnostic, Span};
use crate::scenario::{Scalar, Type, specialised};

const OVERFLOW: &str =
    "the result does not fit in 128 bits; cut it down with ulong(…) along the way";

pub struct Binder<'a> {
    scope: &'a Scope<'a>,
    element: Option<Scalar>,
    span: &'a Span,
    counters: Vec<&'a str>,
    /// The nodes bound so far, as a measure of work.
    nodes: u64,
    /// The expression's place in a list of values.
    pub item: usize,
}

impl From<Constant> for Bound {
    fn from(value: Constant) -> Self {
        match value {
            Constant::Int(number) => Self::Int(Term::Constant(number)),
            Constant::Float(number) => Self::Float(Term::Constant(number)),
            Constant::Text(text) => Self::Text(text),
        }
    }
}

impl<'a> Binder<'a> {
    pub fn new(scope: &'a Scope<'a>, expr: &'a Expr, element: Option<Scalar>) -> Self {
        Self { scope, element, span: &expr.span, counters: Vec::new(), nodes: 0, item: 0 }
    }

    pub fn bind(&mut self, node: &'a Node) -> Result<Bound, EvalError> {
        self.nodes += 1;
        let bound = match node {
            Node::Constant(value) => Ok(value.clone().into()),
            Node::Variable(name) => Ok(self.variable(&name.text)?),
            Node::Element(name, index, component) => return self.element(name, index, *component),
            Node::Call(name, arguments) => {
                let arguments = arguments
                    .iter()
                    .map(|argument| self.bind(argument))
                    .collect::<Result<_, _>>()?;
                let site = CallSite {
                    kernel: self.scope.kernel,
                    element: self.element,
                    default_seed: self.default_seed(),
                };
                return functions::call(&site, name, arguments);
            }
            Node::Sum(counter, parts) => return self.sum(counter, parts),
            Node::Unary(operator, operand) => unary(*operator, self.bind(operand)?),
            Node::Binary(operator @ (Operator::And | Operator::Or), operands) => {
                return self.logical(*operator == Operator::Or, operands);
            }
            Node::Binary(operator, operands) => {
                binary(*operator, self.bind(&operands[0])?, self.bind(&operands[1])?)
            }
            Node::Conditional(parts) => match self.truth(&parts[0])? {
                Term::Constant(condition) => {
                    return self.bind(&parts[if condition != 0 { 1 } else { 2 }]);
                }
                condition => choose(condition, self.bind(&parts[1])?, self.bind(&parts[2])?),
            },
        };
        self.located(bound)
    }

    /// The seed for a `random()` at this place. Each call in a case gets a different one, which
    /// stays the same as long as the scenario's arguments and steps do.
    fn default_seed(&self) -> i128 {
        let (step, defined) = match self.scope.lookup(STEP_NUMBER) {
            Ok(Constant::Int(number)) => (number, 0),
            _ => (0, self.scope.defined() as i128),
        };
        // An odd factor keeps these apart, and spreads them over all the bits of the seed.
        let occurrence = (step << 32 | self.item as i128) * 0x9e37_79b9_7f4a_7c15;
        occurrence ^ (1 << 62 | defined << 32 | i128::from(self.nodes))
    }

    fn located<T>(&self, result: OpResult<T>) -> Result<T, EvalError> {
        result.map_err(|why| Diagnostic::new(self.span, why).into())
    }

    fn truth(&mut self, node: &'a Node) -> Result<Term<i128>, EvalError> {
        let bound = self.bind(node)?;
        self.located(bound.truth())
    }

    fn int(&mut self, node: &'a Node) -> Result<Term<i128>, EvalError> {
        let bound = self.bind(node)?;
        self.located(bound.int())
    }

    fn variable(&self, name: &str) -> Result<Bound, EvalError> {
        Ok(
            match (
                self.counters.iter().rposition(|counter| *counter == name),
                self.scope.lookup(name),
            ) {
                (Some(slot), _) => {
                    Bound::Int(Term::of_point(move |point| point.counters[slot].into()))
                }
                (None, _) if name == "i" => Bound::Int(Term::of_point(|point| point.i as i128)),
                // A scalar argument may be called `c`, and then wins over the component.
                (None, Err(EvalError::Pending)) if name == "c" => {
                    Bound::Int(Term::of_point(|point| point.c as i128))
                }
                (None, value) => value?.into(),
            },
        )
    }

    /// Binds `&&` or `||`. `decisive` is the value of the left side that settles the result. If a
    /// constant does that, the right side is not bound at all, so it may name what a device lacks.
    fn logical(&mut self, decisive: bool, operands: &'a [Node; 2]) -> Result<Bound, EvalError> {
        Ok(Bound::Int(match self.truth(&operands[0])? {
            Term::Constant(left) if (left != 0) == decisive => Term::Constant(decisive.into()),
            Term::Constant(_) => self.truth(&operands[1])?.map(|right| Ok((right != 0).into())),
            left => {
                let right = self.truth(&operands[1])?.map(|right| Ok((right != 0).into()));
                let decided = Term::Constant(decisive.into());
                if decisive {
                    Term::either(left, decided, right)
                } else {
                    Term::either(left, right, decided)
                }
            }
        }))
    }

    fn element(
        &mut self,
        name: &Name,
        index: &'a Node,
        component: Option<usize>,
    ) -> Result<Bound, EvalError> {
        let result = name.text.strip_prefix(RESULT_PREFIX);
        let is_result = result.is_some();
        let slot = self.scope.slot(result.unwrap_or(&name.text)).ok_or(EvalError::Pending)?;
        let Type { scalar, components } = self.scope.buffers[slot].kind;
        let index = self.int(index)?;
        let element = Element {
            slot,
            is_result,
            index,
            component: component.or((components == 1).then_some(0)),
        };
        Ok(if scalar.is_float() {
            Bound::Float(Term::varying(move |frame, points| {
                let bits = element.load(frame, points).into_iter();
                specialised!(own = scalar => bits.map(|bits| own().float_of(bits)).collect())
            }))
        } else {
            Bound::Int(Term::varying(move |frame, points| {
                let bits = element.load(frame, points).into_iter();
                specialised!(own = scalar => bits.map(|bits| own().int_of(bits)).collect())
            }))
        })
    }

    fn sum(&mut self, counter: &'a Name, [count, term]: &'a [Node; 2]) -> Result<Bound, EvalError> {
        let count = self.int(count)?;
        let slot = self.counters.len();
        let before = self.nodes;
        if slot == MAX_NESTED_SUMS {
            return Err(Diagnostic::new(
                &counter.span,
                format!("sums may nest at most {MAX_NESTED_SUMS} deep"),
            )
            .into());
        }
        self.counters.push(&counter.text);
        let term = self.bind(term)?;
        self.counters.pop();
        let summation = Summation { slot, count, steps: self.nodes - before };
        Ok(match term {
            Bound::Int(term) => Bound::Int(summation.total(term, i128::checked_add)),
            other => {
                Bound::Float(summation.total(self.located(other.float())?, |a, b| Some(a + b)))
            }
        })
    }
}

/// `buffer[index]`.
struct Element {
    slot: usize,
    is_result: bool,
    index: Term<i128>,
    /// Without one, it is the component that is being evaluated.
    component: Option<usize>,
}

impl Element {
    fn load(&self, frame: &mut EvalFrame<'_>, points: &[Point]) -> Vec<u64> {
        let indices = self.index.get(frame, points);
        let Buffer { name, kind, len, contents, result, .. } = &frame.buffers[self.slot];
        let bytes = if self.is_result { result } else { contents };
        let mut refuse = |index: i128, component: usize, point| {
            frame.fail(point, || {
                if !(0..*len as i128).contains(&index) {
                    EvalStop::Invalid(format!("`{name}` has {len} elements, so no element {index}"))
                } else if component >= kind.components {
                    EvalStop::Invalid(format!("{kind} has no component {component}"))
                } else {
                    EvalStop::Pending
                }
            })
        };
        let places = indices.into_iter().zip(points);
        specialised!(own = kind.scalar => places
            .map(|(index, point)| match (bytes, self.component.unwrap_or(point.c)) {
                (Some(bytes), component) if (0..*len as i128).contains(&index) && component < kind.components => {
                    own().load(&bytes[(index as usize * kind.components + component) * own().size()..])
                }
                (_, component) => refuse(index, component, point),
            })
            .collect())
    }
}

struct Summation {
    slot: usize,
    count: Term<i128>,
    /// The number of operations in one term.
    steps: u64,
}

impl Summation {
    const TRIAL_TERMS: u64 = 1 << 12;

    fn total<T: Numeric>(
        self,
        term: Term<T>,
        add: impl Fn(T, T) -> Option<T> + Send + Sync + 'static,
    ) -> Term<T> {
        Term::varying(move |frame, points| {
            let counts = self
                .count
                .get(frame, points)
                .into_iter()
                .map(|count| count.clamp(0, u64::MAX.into()) as u64);
            let counts: Vec<_> = counts.collect();
            let mut totals = vec![T::default(); points.len()];
            let Some((most, longest)) =
                counts.iter().zip(points).rev().max_by_key(|(count, _)| **count)
            else {
                return totals;
            };
            let outer = frame.repeats;
            frame.repeats = outer.saturating_mul(*most);
            let limit = frame.max_operations;
            if frame.repeats.saturating_mul(self.steps) > limit {
                frame.fail::<()>(longest, || {
                    EvalStop::Invalid(format!(
                        "this would take more than the limit of {limit} operations"
                    ))
                });
            }
            let is_sampled = frame.trial && frame.repeats > Self::TRIAL_TERMS;

            // Each point has a sum of its own. Their terms are evaluated together in full blocks,
            // and each is added to the total of the point that owns it.
            let mut terms = counts.iter().enumerate().flat_map(|(owner, count)| {
                (0..if is_sampled { 1.min(*count) } else { *count })
                    .map(move |counter| (owner, counter))
            });
            let mut owners = Vec::new();
            let mut block = Vec::new();
            while frame.stop.is_none() {
                owners.clear();
                block.clear();
                for (owner, counter) in terms.by_ref().take(BLOCK) {
                    owners.push(owner);
                    block.push_mut(points[owner]).counters[self.slot] = counter;
                }
                if block.is_empty() {
                    break;
                }
                for (owner, value) in owners.iter().zip(term.get(frame, &block)) {
                    totals[*owner] = add(totals[*owner], value).unwrap_or_else(|| {
                        frame.fail(&points[*owner], || EvalStop::Invalid(OVERFLOW.into()))
                    });
                }
            }
            if is_sampled && frame.stop.is_none() {
                frame.fail::<()>(longest, || EvalStop::Pending);
            }
            frame.repeats = outer;
            totals
        })
    }
}

fn unary(operator: char, operand: Bound) -> OpResult<Bound> {
    Ok(match (operator, operand) {
        ('!', operand) => Bound::Int(operand.truth()?.map(|value| Ok((value == 0).into()))),
        ('~', operand) => Bound::Int(operand.int()?.map(|value| Ok(!value))),
        ('-', Bound::Float(term)) => Bound::Float(term.map(|value| Ok(-value))),
        ('-', operand) => {
            Bound::Int(operand.int()?.map(|value| value.checked_neg().ok_or(OVERFLOW)))
        }
        (_, operand) => operand,
    })
}

fn binary(operator: Operator, left: Bound, right: Bound) -> OpResult<Bound> {
    use Operator::{
        Add, Divide, Equal, Greater, GreaterOrEqual, Less, LessOrEqual, Multiply, NotEqual,
        Remainder, Subtract,
    };
    let compares =
        matches!(operator, Equal | NotEqual | Less | LessOrEqual | Greater | GreaterOrEqual);
    Ok(match (left, right) {
        (Bound::Text(a), Bound::Text(b)) if matches!(operator, Equal | NotEqual) => {
            Bound::Int(Term::Constant(((a == b) == (operator == Equal)).into()))
        }
        (Bound::Int(a), Bound::Int(b)) if compares => Bound::Int(compare(operator, a, b)),
        (Bound::Int(a), Bound::Int(b)) => Bound::Int(integer(operator, a, b)),
        (a, b) if compares => Bound::Int(compare(operator, a.float()?, b.float()?)),
        (a, b) => match operator {
            Add => Bound::Float(a.float()?.zip(b.float()?, |a, b| Ok(a + b))),
            Subtract => Bound::Float(a.float()?.zip(b.float()?, |a, b| Ok(a - b))),
            Multiply => Bound::Float(a.float()?.zip(b.float()?, |a, b| Ok(a * b))),
            Divide => Bound::Float(a.float()?.zip(b.float()?, |a, b| Ok(a / b))),
            Remainder => Bound::Float(a.float()?.zip(b.float()?, |a, b| Ok(a % b))),
            _ => Bound::Int(integer(operator, a.int()?, b.int()?)),
        },
    })
}

fn compare<T: Numeric + PartialOrd>(operator: Operator, a: Term<T>, b: Term<T>) -> Term<i128> {
    a.zip(b, move |a, b| {
        Ok(i128::from(match operator {
            Operator::Equal => a == b,
            Operator::NotEqual => a != b,
            Operator::Less => a < b,
            Operator::LessOrEqual => a <= b,
            Operator::Greater => a > b,
            _ => a >= b,
        }))
    })
}

fn integer(operator: Operator, a: Term<i128>, b: Term<i128>) -> Term<i128> {
    const ZERO: &str = "division by zero";
    // Multiplying and dividing 128-bit integers is slow, so there is a fast path for small
    // operands.
    let narrow = |a: i128, b: i128| {
        u32::try_from(a).ok().zip(u32::try_from(b).ok()).filter(|(_, b)| *b != 0)
    };
    let distance = |by: i128| {
        (0..64).contains(&by).then_some(by as u32).ok_or("a shift must be by 0 to 63 bits")
    };
    match operator {
        Operator::Add => a.zip(b, |a, b| a.checked_add(b).ok_or(OVERFLOW)),
        Operator::Subtract => a.zip(b, |a, b| a.checked_sub(b).ok_or(OVERFLOW)),
        Operator::Multiply => a.zip(b, move |a, b| {
            narrow(a, b)
                .map(|(a, b)| i128::from(a) * i128::from(b))
                .or_else(|| a.checked_mul(b))
                .ok_or(OVERFLOW)
        }),
        Operator::Divide => a.zip(b, move |a, b| {
            narrow(a, b).map(|(a, b)| (a / b).into()).or_else(|| a.checked_div(b)).ok_or(ZERO)
        }),
        Operator::Remainder => a.zip(b, move |a, b| {
            narrow(a, b).map(|(a, b)| (a % b).into()).or_else(|| a.checked_rem(b)).ok_or(ZERO)
        }),
        Operator::ShiftLeft => {
            a.zip(b, move |a, b| a.checked_mul(1 << distance(b)?).ok_or(OVERFLOW))
        }
        Operator::ShiftRight => a.zip(b, move |a, b| Ok(a >> distance(b)?)),
        Operator::BitAnd => a.zip(b, |a, b| Ok(a & b)),
        Operator::BitOr => a.zip(b, |a, b| Ok(a | b)),
        _ => a.zip(b, |a, b| Ok(a ^ b)),
    }
}

fn choose(condition: Term<i128>, chosen: Bound, otherwise: Bound) -> OpResult<Bound> {
    Ok(match (chosen, otherwise) {
        (Bound::Int(a), Bound::Int(b)) => Bound::Int(Term::either(condition, a, b)),
        (a, b) => Bound::Float(Term::either(condition, a.float()?, b.float()?)),
    })
}
