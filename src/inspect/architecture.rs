//! The table in `assets/architectures.toml`.

use std::sync::LazyLock;

use serde::Deserialize;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Architecture {
    prefixes: Vec<String>,
    pub unit: String,
    /// How many compute units a work-group processor has.
    compute_units: Option<u64>,
    pub wave_size: u64,
    pub simds: u64,
    pub waves: u64,
    pub registers: u64,
    pub register_granule: u64,
    pub scalar_registers: Option<u64>,
    pub blocks: Option<u64>,
    pub barriers: Option<u64>,
    pub block_shared: u64,
    pub shared: u64,
    pub shared_granule: u64,
    #[serde(default)]
    pub reserved_shared: u64,
}

impl Architecture {
    pub fn of(arch: &str) -> Option<&'static Self> {
        #[derive(Deserialize)]
        struct Table {
            architecture: Vec<Architecture>,
        }
        static TABLE: LazyLock<Table> = LazyLock::new(|| {
            toml::from_str(include_str!("../../assets/architectures.toml"))
                .expect("the table is valid")
        });
        TABLE
            .architecture
            .iter()
            .find(|entry| entry.prefixes.iter().any(|prefix| arch.starts_with(prefix)))
    }

    /// The part of a work-group processor that a block can use under `-mcumode`.
    pub fn compute_unit(&self) -> Self {
        let parts = self.compute_units.unwrap_or(1);
        Self {
            unit: "compute unit".into(),
            compute_units: None,
            simds: self.simds / parts,
            barriers: self.barriers.map(|barriers| barriers / parts),
            shared: self.shared / parts,
            ..self.clone()
        }
    }
}
