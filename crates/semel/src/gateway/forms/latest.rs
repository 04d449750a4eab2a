//! What this node remembers of each browser's latest write that had no marker.

use std::sync::Arc;
use std::time::Duration;

use hashlink::LruCache;
use parking_lot::Mutex;
use semel_core::Fingerprint;
use tokio::time::Instant;

use super::cookies::OwnCookies;
use super::secret::{Secret, keyed_digest};
use super::sender::Sender;

/// A repeat joins a write that ended no longer than this before the repeat began to arrive.
pub(super) const JOIN_WITHIN: Duration = Duration::from_secs(2);
/// A browser hangs up on its first click as it sends its second.
const HUNG_UP_WITHIN: Duration = Duration::from_secs(1);
/// This many browsers are remembered.
const MAX_BROWSERS: usize = 20_000;

type Slot = [u8; 32];

pub(super) struct Latest(Mutex<LruCache<Slot, Arc<Write>>>);

pub(super) struct Write {
    pub(super) secret: Secret,
    print: Fingerprint,
    state: Mutex<State>,
}

struct State {
    /// How many requests for the write are being served, and how many of their clients are connected.
    running: u32,
    connected: u32,
    /// When the write began, or a request for it last ended.
    changed_at: Instant,
    /// That, or when its browser last did something else.
    heard_at: Instant,
    hung_up_at: Option<Instant>,
    /// When the browser first made another write, or loaded a page after this one had ended.
    over_at: Option<Instant>,
}

/// A request with no marker, which may repeat its browser's latest write.
pub(super) struct Click<'a> {
    pub(super) sender: &'a Sender,
    pub(super) cookies: &'a OwnCookies,
    pub(super) print: &'a Fingerprint,
    /// Its head came at this time. An upload can be compared only once it is whole, which may be minutes later.
    pub(super) arrived_at: Instant,
}

pub(super) enum Finding {
    Joined(Share),
    /// A stranger sent the same, and is still connected. That may be the same browser, about to hang up.
    Twin,
    /// The click repeats nothing that this node knows of. Its browser was last heard from this long ago.
    Nothing(Duration),
}

/// One request's part in a write.
pub(super) struct Share {
    pub(super) running: Running,
    pub(super) client: Client,
}

/// This is held until the request has its reply, even if its client has gone.
pub(super) struct Running(pub(super) Arc<Write>);

/// This is held while the client waits. To drop it without [`Client::replied`] means that the client hung up.
pub(super) struct Client(Arc<Write>, bool);

fn slot_of_name(name: &str) -> Slot {
    keyed_digest(b"", "slot", &[name.as_bytes()])
}

impl Click<'_> {
    fn slot(&self) -> Slot {
        match self.sender {
            Sender::Named(name) => slot_of_name(name),
            Sender::Guessable(digest) => *digest,
            // Strangers in one place must not displace one another's writes.
            Sender::Stranger(place) => keyed_digest(place, "slot", &[&self.print.0]),
        }
    }

    fn compare(&self, write: Option<&Arc<Write>>) -> Finding {
        let Some(write) = write else { return Finding::Nothing(Duration::MAX) };
        let mut state = write.state.lock();
        let quiet_for = state.heard_at.elapsed();
        // This holds even if another node served the page.
        let was_shown = !self.cookies.is_pending && self.cookies.last == Some(write.secret.mark());
        let is_repeat = write.print == *self.print
            && state.over_at.is_none_or(|at| at > self.arrived_at)
            && !was_shown
            && (state.running > 0 || self.arrived_at <= state.changed_at + JOIN_WITHIN);
        let has_hung_up = state
            .hung_up_at
            .is_some_and(|at| at.max(self.arrived_at) - at.min(self.arrived_at) <= HUNG_UP_WITHIN);
        match self.sender {
            _ if !is_repeat => Finding::Nothing(quiet_for),
            Sender::Stranger(_) if state.connected > 0 => Finding::Twin,
            Sender::Stranger(_) if !has_hung_up => Finding::Nothing(quiet_for),
            _ => Finding::Joined(Share::new(write, &mut state)),
        }
    }
}

impl Latest {
    pub(super) fn new() -> Self {
        Self(Mutex::new(LruCache::new(MAX_BROWSERS)))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.lock().is_empty()
    }

    pub(super) fn find(&self, click: &Click<'_>) -> Finding {
        let slot = click.slot();
        click.compare(self.0.lock().peek(&slot))
    }

    /// Begins a write under `secret`, unless one that the click repeats has begun meanwhile.
    pub(super) fn begin(&self, click: &Click<'_>, secret: Secret) -> Share {
        let (slot, mut writes) = (click.slot(), self.0.lock());
        if let Finding::Joined(share) = click.compare(writes.peek(&slot)) {
            return share;
        }
        // The response will give this name to a browser that has none.
        let named = click.sender.name().is_none().then(|| slot_of_name(&secret.browser_name()));
        let now = Instant::now();
        let state = State {
            running: 0,
            connected: 0,
            changed_at: now,
            heard_at: now,
            hung_up_at: None,
            over_at: None,
        };
        let write =
            Arc::new(Write { secret, print: click.print.clone(), state: Mutex::new(state) });
        for slot in named.into_iter().chain([slot]) {
            writes.insert(slot, write.clone());
        }
        Share::new(&write, &mut write.state.lock())
    }

    pub(super) fn note_page(&self, sender: &Sender) {
        self.close(sender, |state| state.running == 0);
    }

    pub(super) fn note_other_write(&self, sender: &Sender) {
        self.close(sender, |_| true);
    }

    fn close(&self, sender: &Sender, applies: impl Fn(&State) -> bool) {
        let slot = match sender {
            Sender::Named(name) => slot_of_name(name),
            Sender::Guessable(digest) => *digest,
            Sender::Stranger(_) => return,
        };
        let write = self.0.lock().peek(&slot).cloned();
        if let Some(mut state) = write.as_ref().map(|it| it.state.lock()).filter(|it| applies(it)) {
            state.heard_at = Instant::now();
            state.over_at = state.over_at.or(Some(state.heard_at));
        }
    }
}

impl Share {
    fn new(write: &Arc<Write>, state: &mut State) -> Self {
        (state.running, state.connected, state.hung_up_at) =
            (state.running + 1, state.connected + 1, None);
        Self { running: Running(write.clone()), client: Client(write.clone(), false) }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let mut state = self.0.state.lock();
        let now = Instant::now();
        (state.running, state.changed_at, state.heard_at) = (state.running - 1, now, now);
    }
}

impl Client {
    pub(super) fn replied(mut self) {
        self.1 = true;
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        let mut state = self.0.state.lock();
        state.connected -= 1;
        state.hung_up_at = (!self.1).then(Instant::now);
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::advance;

    use super::*;

    struct Browser(Latest, Sender, OwnCookies);

    impl Browser {
        fn new(sender: Sender) -> Self {
            Self(Latest::new(), sender, OwnCookies::default())
        }

        fn send(&self, form: &str) -> Share {
            self.upload(form, Instant::now())
        }

        /// Ends an upload that began at this time.
        fn upload(&self, form: &str, arrived_at: Instant) -> Share {
            let print = &Fingerprint::of_json(form);
            let click = Click { sender: &self.1, cookies: &self.2, print, arrived_at };
            self.0.begin(&click, Secret::random().unwrap())
        }

        /// Sends a form, waits for the reply, and gives the write's mark.
        fn complete(&self, form: &str) -> String {
            let Share { running, client } = self.send(form);
            client.replied();
            running.0.secret.mark()
        }
    }

    fn named() -> Browser {
        Browser::new(Sender::Named("name".into()))
    }

    #[tokio::test(start_paused = true)]
    async fn a_repeat_joins_while_the_write_runs_and_for_two_seconds_after() {
        let browser = named();
        let first = browser.send("1");
        let mark = first.running.0.secret.mark();
        advance(30 * JOIN_WITHIN).await;
        browser.0.note_page(&browser.1);
        assert_eq!(browser.complete("1"), mark);
        drop(first);
        advance(JOIN_WITHIN).await;
        assert_eq!(browser.complete("1"), mark);
        advance(JOIN_WITHIN + Duration::from_millis(1)).await;
        assert_ne!(browser.complete("1"), mark);
    }

    #[tokio::test(start_paused = true)]
    async fn a_slow_upload_is_judged_as_of_its_start() {
        for (gap, is_repeat) in [(JOIN_WITHIN, true), (2 * JOIN_WITHIN, false)] {
            let browser = named();
            let first = browser.complete("1");
            advance(gap).await;
            let arrived_at = Instant::now();
            advance(30 * JOIN_WITHIN).await;
            browser.0.note_page(&browser.1);
            let second = browser.upload("1", arrived_at);
            assert_eq!(second.running.0.secret.mark() == first, is_repeat);
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_strangers_slow_upload_joins_only_a_write_that_hung_up_as_it_began() {
        for (gap, is_repeat) in [(HUNG_UP_WITHIN, true), (2 * HUNG_UP_WITHIN, false)] {
            let office = Browser::new(Sender::Stranger([0; 32]));
            let (Share { running, client }, arrived_at) = (office.send("1"), Instant::now());
            advance(gap).await;
            drop(client);
            advance(30 * JOIN_WITHIN).await;
            let second = office.upload("1", arrived_at);
            assert_eq!(second.running.0.secret.mark() == running.0.secret.mark(), is_repeat);
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_page_or_another_write_in_between_makes_the_same_form_a_new_write() {
        let between: [fn(&Browser); 3] = [
            |it| it.0.note_page(&it.1),
            |it| it.0.note_other_write(&it.1),
            |it| drop(it.complete("2")),
        ];
        for happen in between {
            let browser = named();
            let first = browser.complete("1");
            happen(&browser);
            assert_ne!(browser.complete("1"), first);
        }
    }

    #[tokio::test(start_paused = true)]
    async fn the_cookies_tell_of_a_page_that_another_node_served() {
        let mut browser = named();
        let first = browser.complete("1");
        browser.2 =
            OwnCookies { last: Some(first.clone()), is_pending: true, ..OwnCookies::default() };
        assert_eq!(browser.complete("1"), first);
        browser.2.is_pending = false;
        assert_ne!(browser.complete("1"), first);
    }

    #[tokio::test(start_paused = true)]
    async fn a_stranger_joins_only_a_write_whose_client_has_just_hung_up() {
        let office = Browser::new(Sender::Stranger([0; 32]));
        assert_ne!(office.complete("1"), office.complete("1"));
        let waiting = office.send("1");
        assert_ne!(office.complete("1"), waiting.running.0.secret.mark());
        let Share { running, client } = office.send("1");
        drop(client);
        assert_eq!(office.complete("1"), running.0.secret.mark());
    }
}
