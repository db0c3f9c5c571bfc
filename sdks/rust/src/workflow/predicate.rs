use std::ops::Not;

use serde_json::{Value, json};

/// A condition on a run's data. Make one with [`path`], and negate it with `!`.
///
/// ```
/// # use mcpd_sdk::workflow::{Predicate, path};
/// let needs_review = Predicate::any([path("input.amount").gt(100), !path("input.vip").exists()]);
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Predicate(pub(super) Value);

impl Predicate {
    /// Holds when each of them does.
    pub fn all(predicates: impl IntoIterator<Item = Self>) -> Self {
        Self(json!({"all": Value::from_iter(predicates.into_iter().map(|predicate| predicate.0))}))
    }

    /// Holds when one of them does.
    pub fn any(predicates: impl IntoIterator<Item = Self>) -> Self {
        Self(json!({"any": Value::from_iter(predicates.into_iter().map(|predicate| predicate.0))}))
    }
}

impl Not for Predicate {
    type Output = Self;

    fn not(self) -> Self {
        Self(json!({"not": self.0}))
    }
}

/// The value at a path such as `steps.classify.output.kind`, to compare.
pub fn path(path: impl Into<String>) -> Path {
    Path(path.into())
}

/// The left side of a [`Predicate`].
#[derive(Clone, Debug)]
#[must_use]
pub struct Path(String);

macro_rules! comparisons {
    ($($method:ident = $op:literal: $doc:literal,)*) => {$(
        #[doc = $doc]
        pub fn $method(self, value: impl Into<Value>) -> Predicate {
            Predicate(json!({"path": self.0, "op": $op, "value": value.into()}))
        }
    )*};
}

impl Path {
    comparisons! {
        eq = "eq": "It equals `value`.",
        ne = "ne": "It differs from `value`.",
        gt = "gt": "It is greater than `value`.",
        gte = "gte": "It is at least `value`.",
        lt = "lt": "It is less than `value`.",
        lte = "lte": "It is at most `value`.",
        one_of = "in": "It is in the list `value`.",
        contains = "contains": "It is a list or a string that contains `value`.",
    }

    /// There is a value at the path.
    pub fn exists(self) -> Predicate {
        Predicate(json!({"path": self.0, "op": "exists"}))
    }
}
