//! Random tokens, which name attempts and start each connection's revisions.

use std::cell::RefCell;
use std::time::{SystemTime, UNIX_EPOCH};

use semel_core::Id;
use semel_core::ledger::Token;

use super::error::{Result, StoreError};

/// Every request needs a token, and asking the system for each would take a thirtieth of a replay's time.
const FETCH_AT_ONCE: usize = 32;

thread_local! {
    static UNUSED: RefCell<Vec<[u8; 16]>> = const { RefCell::new(Vec::new()) };
}

pub(crate) fn new_token() -> Result<Token> {
    #[cfg(all(test, feature = "gateway", feature = "smtp"))]
    if let Some(token) = crate::testing::simulation::token() {
        return Ok(token);
    }
    let random = UNUSED.with_borrow_mut(take_random)?;
    // Copies of a process, as from a machine's snapshot, have the same unused bytes. The time sets their tokens apart.
    let time = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos();
    Ok(Token((u128::from_be_bytes(random) ^ time).to_be_bytes()))
}

/// Gives 32 hexadecimal digits that nothing else has.
pub(crate) fn unique_text() -> Result<String> {
    Ok(Id(new_token()?.0).to_string())
}

fn take_random(unused: &mut Vec<[u8; 16]>) -> Result<[u8; 16]> {
    if let Some(random) = unused.pop() {
        return Ok(random);
    }
    let mut fresh = [[0; 16]; FETCH_AT_ONCE];
    getrandom::fill(fresh.as_flattened_mut())
        .map_err(|error| StoreError::unavailable(format!("no random bytes: {error}")))?;
    unused.extend_from_slice(&fresh[1..]);
    Ok(fresh[0])
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn no_random_bytes_are_given_twice() {
        let (mut unused, count) = (Vec::new(), 3 * FETCH_AT_ONCE);
        let all: HashSet<_> = (0..count).map(|_| take_random(&mut unused).unwrap()).collect();
        assert_eq!(all.len(), count);
    }
}
