//! Reading any number of ranges with one statement.

use tokio_postgres::{Row, types::Type};

use super::{Param, SHARD, server::classify};
use crate::{
    domain::Result,
    store::backend::{Bytes, Range, Rows},
};

/// Each row also has the fence's position, and there is one even if nothing is found. `earlier` is
/// the size of the values before a row, so that values past a range's limit are never fetched.
pub(super) const SCAN: &str = "
    SELECT holder, epoch, seq, place, key, value
    FROM teamwake_fence LEFT JOIN (
        SELECT place, key, CASE WHEN keys_only THEN '' ELSE value END AS value
        FROM unnest($2, $3, $4, $5, $6, $7) WITH ORDINALITY
            AS ranges (first, last, most_rows, most_bytes, backwards, keys_only, place),
        LATERAL (
            (SELECT key, value,
                sum(length(value)) OVER (ORDER BY key ROWS UNBOUNDED PRECEDING) - length(value)
            FROM teamwake_rows
            WHERE NOT backwards AND shard = $1 AND key BETWEEN first AND last
            ORDER BY key LIMIT most_rows)
            UNION ALL
            (SELECT key, value,
                sum(length(value)) OVER (ORDER BY key DESC ROWS UNBOUNDED PRECEDING) - length(value)
            FROM teamwake_rows
            WHERE backwards AND shard = $1 AND key BETWEEN first AND last
            ORDER BY key DESC LIMIT most_rows)
        ) AS found (key, value, earlier)
        WHERE keys_only OR earlier = 0 OR earlier < most_bytes
    ) AS found ON true
    WHERE shard = $1";

/// Ranges as the columns that [`SCAN`] takes.
#[derive(Default)]
pub(super) struct Scan {
    first: Vec<Bytes>,
    last: Vec<Bytes>,
    most_rows: Vec<i64>,
    most_bytes: Vec<i64>,
    backwards: Vec<bool>,
    keys_only: Vec<bool>,
}

impl Scan {
    pub fn new(ranges: Vec<Range>) -> Self {
        let mut scan = Self::default();
        for Range { first, last, limit, bytes, backwards, keys_only } in ranges {
            scan.first.push(first);
            scan.last.push(last);
            scan.most_rows.push(limit.try_into().unwrap_or(i64::MAX));
            scan.most_bytes.push(bytes.try_into().unwrap_or(i64::MAX));
            scan.backwards.push(backwards);
            scan.keys_only.push(keys_only);
        }
        scan
    }

    pub fn params(&self) -> [Param<'_>; 7] {
        [
            (&SHARD, Type::INT4),
            (&self.first, Type::BYTEA_ARRAY),
            (&self.last, Type::BYTEA_ARRAY),
            (&self.most_rows, Type::INT8_ARRAY),
            (&self.most_bytes, Type::INT8_ARRAY),
            (&self.backwards, Type::BOOL_ARRAY),
            (&self.keys_only, Type::BOOL_ARRAY),
        ]
    }

    /// Sorts the answer into the rows of each range.
    pub fn rows(&self, answer: Vec<Row>) -> Result<Vec<Rows>> {
        let mut ranges = vec![Rows::new(); self.first.len()];
        for row in answer {
            if let Some(place) = row.try_get::<_, Option<i64>>("place").map_err(classify)? {
                let key = row.try_get("key").map_err(classify)?;
                ranges[place as usize - 1].push((key, row.try_get("value").map_err(classify)?));
            }
        }
        for (rows, backwards) in ranges.iter_mut().zip(&self.backwards) {
            rows.sort_by(|one, other| one.0.cmp(&other.0));
            if *backwards {
                rows.reverse();
            }
        }
        Ok(ranges)
    }
}
