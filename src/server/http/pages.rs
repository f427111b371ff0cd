//! Cutting a list into pages.

use futures::{TryStreamExt, stream::BoxStream};

use crate::{ItemId, ItemInfo, Result, api::Page};

const DEFAULT_LIMIT: usize = 100;
const MAX_LIMIT: usize = 1000;
/// A page of items ends early, with a `next`, once their texts are this long.
const PAGE_BYTES: usize = 8 << 20;

pub(super) async fn page<T, Id>(
    list: BoxStream<'_, Result<T>>,
    limit: Option<usize>,
    id_of: fn(&T) -> Id,
) -> Result<Page<T, Id>> {
    page_within_bytes(list, limit, id_of, |_| 0).await
}

pub(super) async fn item_page(
    list: BoxStream<'_, Result<ItemInfo>>,
    limit: Option<usize>,
) -> Result<Page<ItemInfo, ItemId>> {
    page_within_bytes(list, limit, |info| info.mail.item.id, |info| info.mail.text.len()).await
}

pub(super) async fn page_within_bytes<T, Id>(
    mut list: BoxStream<'_, Result<T>>,
    limit: Option<usize>,
    id_of: fn(&T) -> Id,
    bytes_of: fn(&T) -> usize,
) -> Result<Page<T, Id>> {
    let limit = limit.unwrap_or(DEFAULT_LIMIT).clamp(1, MAX_LIMIT);
    let mut items = Vec::new();
    let mut bytes = 0;
    while let Some(item) = list.try_next().await? {
        if items.len() == limit || bytes >= PAGE_BYTES {
            return Ok(Page { next: items.last().map(id_of), items });
        }
        bytes += bytes_of(&item);
        items.push(item);
    }
    Ok(Page { items, next: None })
}
