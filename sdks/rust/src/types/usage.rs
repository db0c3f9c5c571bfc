use super::{InputDetails, OutputDetails, Usage};

impl Usage {
    /// The two totals, each of which includes its details.
    pub fn tokens(input: u64, output: u64) -> Self {
        Self::new().input_tokens(input).output_tokens(output)
    }

    pub(crate) fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub(crate) fn add(&mut self, other: &Self) {
        self.merge(other, u64::saturating_add);
    }

    /// Takes the counts that `other` has, and keeps the rest.
    pub(crate) fn overlay(&mut self, other: &Self) {
        self.merge(other, |_, theirs| theirs);
    }

    fn merge(&mut self, other: &Self, join: fn(u64, u64) -> u64) {
        let count = |ours: &mut Option<u64>, theirs: Option<u64>| {
            *ours = theirs.map(|theirs| join(ours.unwrap_or(0), theirs)).or(*ours);
        };
        // Destructured in full, so that a count which the API gains cannot be forgotten here.
        let Self { input_tokens, output_tokens, input_details, output_details } = other;
        count(&mut self.input_tokens, *input_tokens);
        count(&mut self.output_tokens, *output_tokens);
        if let Some(InputDetails { cache_read, cache_write, cache_write_1h, audio, image }) = *input_details {
            let ours = self.input_details.get_or_insert_default();
            count(&mut ours.cache_read, cache_read);
            count(&mut ours.cache_write, cache_write);
            count(&mut ours.cache_write_1h, cache_write_1h);
            count(&mut ours.audio, audio);
            count(&mut ours.image, image);
        }
        if let Some(OutputDetails { reasoning, audio, image }) = *output_details {
            let ours = self.output_details.get_or_insert_default();
            count(&mut ours.reasoning, reasoning);
            count(&mut ours.audio, audio);
            count(&mut ours.image, image);
        }
    }
}
