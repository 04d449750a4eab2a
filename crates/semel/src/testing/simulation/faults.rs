//! What can go wrong in a run, what a run should come across, and the ways to break Semel on purpose.

/// Declares an enum with the list of its variants.
macro_rules! listed {
    ($(#[$doc:meta])* $name:ident { $($(#[$note:meta])* $variant:ident,)* }) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub(super) enum $name { $($(#[$note])* $variant,)* }

        impl $name {
            pub(super) const ALL: &[Self] = &[$(Self::$variant,)*];
        }
    };
}

listed! {
    Fault {
        NodeCrashes,
        NodePauses,
        /// They stay down until the claims that the app has just made are swept.
        AllNodesGoDown,
        StoreRestarts,
        /// The store's clock moves by a minute to 40 days in either direction, or is put right.
        ClockSteps,
        LostBeforeCommit,
        LostAfterCommit,
        CommitIsLate,
        CommitOutlivesConnection,
        AcknowledgementIsLate,
        ConnectionRefused,
        CutBeforeEffect,
        CutAfterEffect,
        EffectIsLate,
        ResponseIsLate,
        ErrorBeforeEffect,
        ErrorAfterEffect,
        RateLimited,
        AccountRefused,
        /// The receiver states that it rejects the request.
        Declined,
        RefusalBeforeEffect,
        RefusalAfterEffect,
        RedirectBeforeEffect,
        RedirectAfterEffect,
        PageBeforeEffect,
        PageAfterEffect,
        ReplayIsUnmarked,
        RetryIsAskedFor,
        RetryIsForbidden,
        LookupFails,
        ClientHangsUp,
        MailServerIsSlow,
        MailDeferred,
        MailRefused,
        MailQuotaUsed,
        CutBeforeDot,
        CutAfterDot,
        ReplyToDotIsLate,
        NodePausesInMail,
    }
}

listed! {
    /// Faults lead to these situations. If no seed came to it, the checker would have nothing to judge.
    Situation {
        CorrectionHadEffect,
        EarlierRequestReplayed,
        SecondVisitorRefused,
        ReplayMarked,
        KeySharedByDestinations,
        LookupSettledAnswered,
        PersonSettledAnswered,
        RepeatAfterResponseExpired,
        ClaimSweptBeforeLookup,
        KeyUsedAfterRetention,
        QuestionAsked,
        ConfirmedOrderRan,
        DuplicateCaseOpened,
        WriteLostRace,
        /// A message was committed while one of its group with a higher number had been released.
        MessageCommittedLate,
        GroupHeldUpByCase,
        MessageCancelled,
        CancelCameTooLate,
        /// A node started after a step, and had no way to tell how much time had passed.
        TimeWasNotMeasured,
    }
}

/// A way to break Semel, to show that the checker would notice.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Flaw {
    /// Any attempt's word counts for the latest.
    NoAttemptToken,
    /// An attempt past its deadline frees its key.
    RerunAfterDeadline,
    /// Writes are acknowledged at once, and reach the disk twice a second.
    ReplyBeforeCommit,
    /// The store makes a write although its record has changed since it was loaded.
    WriteIsUnconditional,
    /// A mail is written to its end, whatever the time.
    MailPastDeadline,
    /// A refusal is taken for proof that nothing happened.
    RefusalFreesKey,
    /// A key remembers only the latest request that had a response.
    CorrectionForgetsRequest,
    /// A missing claim means not-done, even if it may have been swept.
    SweptClaimIsAbsent,
    /// A key on a list of similar orders is taken to stand for the order that put it there.
    ListIsNotRechecked,
    /// Events are decided by the store's clock as it reads.
    ClockIsBelieved,
    /// A group releases its newest message in place of its oldest.
    NewestGoesFirst,
    /// A message that is unknown or has failed does not hold up its group.
    StuckHeadIsPassed,
    /// A group's oldest message is released even while a newer one is under way.
    LateCommitGoesAtOnce,
    /// A message is cancelled although an attempt has begun.
    CancelIgnoresAttempt,
    /// A cancelled message's key expires at once.
    CancelFreesKey,
}

/// Says whether a list of similar orders is to be believed as it stands. Without the flaw it never is.
pub(crate) fn believes_lists() -> bool {
    super::world::flaw() == Some(Flaw::ListIsNotRechecked)
}
