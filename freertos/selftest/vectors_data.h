/*
 * The vectors of the ticket contract. core/vectors_test.go runs them on the Go core, and vectors.c
 * on the C core. Each begins with a ready device at time 0, with a quota of one. A to C name
 * commands. Every event must be listed right after the step that causes it.
 *
 *   SUBMIT command, deadline, result    the caller then overwrites its buffer
 *   ADMIT now                           the owner reads the ingress
 *   START command, deadline             SUBMIT, ADMIT at time 0, and the accepted event
 *   WRITE command                       its original bytes go to the device
 *   REPLY command, now, fate            it COMPLETES, or is DUPLICATE, LATE, STALE or UNKNOWN
 *   TIMER now                           the owner looks at cancels and deadlines
 *   REPLY_TIMEOUT command, CANCEL command, DOWN, UP, RESTART result, POST_STOP, STOP now
 *   FOLLOW_UP command, deadline         the callback of the next ending submits this
 *   OLD_GENERATION new, command         names a ticket that differs only in that,
 *   OTHER_INSTANCE new, command         or in that
 *   OTHER_ENDINGS count                 so many other commands complete
 *   SKIP_TO_LAST_ID, SKIP_TO_LAST_GENERATION    one more of them is left
 *
 * These only check:
 *
 *   EVENT command, kind, cause;  NEXT deadline;  STATE state
 *   BOOKS queued, accepted, rejected, pending, ended, live
 *
 * Vector 10 is about weak receivers, which only Go has. Vector 16 needs a runtime.
 */

VECTOR(01, ReplyTwiceThenTimer)
STEP(START, A, 100)
STEP(REPLY, A, 10, COMPLETES)
STEP(EVENT, A, COMPLETED, OK)
STEP(REPLY, A, 20, DUPLICATE)
STEP(TIMER, 100)

VECTOR(02, SecondCommandMeetsFullQuota)
STEP(START, A, 100)
STEP(SUBMIT, B, 50, OK)
STEP(ADMIT, 0)
STEP(EVENT, B, REJECTED, ERR_FULL)
STEP(TIMER, 99)
STEP(NEXT, 100)
STEP(TIMER, 101)
STEP(EVENT, A, TIMED_OUT, ERR_EXPIRED)

VECTOR(03, ReplyAtTheDeadline)
STEP(START, A, 100)
STEP(REPLY, A, 99, COMPLETES) /* a reply one tick before the deadline completes */
STEP(EVENT, A, COMPLETED, OK)
STEP(START, B, 200)
STEP(WRITE, B)
STEP(REPLY, B, 200, LATE) /* a reply at the deadline is late */
STEP(EVENT, B, TIMED_OUT, ERR_NO_REPLY)

VECTOR(04, ReplyAfterDeadlineBeforeTimer)
STEP(START, A, 100)
STEP(WRITE, A)
STEP(REPLY, A, 101, LATE)
STEP(EVENT, A, TIMED_OUT, ERR_NO_REPLY)
STEP(TIMER, 102)

VECTOR(05, EarlyTimer)
STEP(START, A, 100)
STEP(TIMER, 60)
STEP(NEXT, 100) /* an early timer is armed again */
STEP(REPLY, A, 70, COMPLETES)
STEP(EVENT, A, COMPLETED, OK)
STEP(NEXT, NEVER)

VECTOR(06, TimerThenReply)
STEP(START, A, 100)
STEP(WRITE, A)
STEP(TIMER, 100)
STEP(EVENT, A, TIMED_OUT, ERR_NO_REPLY)
STEP(REPLY, A, 110, LATE)

VECTOR(07, CancelReplyCancel)
STEP(START, A, 100)
STEP(CANCEL, A)
STEP(TIMER, 10)
STEP(EVENT, A, CANCELLED, ERR_CANCELLED)
STEP(REPLY, A, 20, LATE)
STEP(CANCEL, A)
STEP(TIMER, 30)

VECTOR(08, PreviousCommandCannotTouchTheNext)
STEP(START, A, 100)
STEP(REPLY, A, 10, COMPLETES)
STEP(EVENT, A, COMPLETED, OK)
STEP(START, B, 500) /* in the same slot */
STEP(REPLY, A, 20, DUPLICATE)
STEP(REPLY_TIMEOUT, A)
STEP(CANCEL, A)
STEP(TIMER, 110)
STEP(REPLY, B, 120, COMPLETES)
STEP(EVENT, B, COMPLETED, OK)

VECTOR(09, CallbackSubmitsTheNext)
STEP(START, A, 100)
STEP(FOLLOW_UP, B, 200)
STEP(REPLY, A, 10, COMPLETES)
STEP(EVENT, A, COMPLETED, OK)
STEP(ADMIT, 11)
STEP(EVENT, B, ACCEPTED, OK)
STEP(REPLY, B, 20, COMPLETES)
STEP(EVENT, B, COMPLETED, OK)

VECTOR(11, CallerOverwritesItsBuffer)
STEP(START, A, 100)
STEP(WRITE, A) /* the device gets the original bytes */

VECTOR(12, OldGenerationOrInstanceIsStale)
STEP(START, A, 100)
STEP(DOWN)
STEP(EVENT, A, FAILED, ERR_LINK_DOWN)
STEP(RESTART, OK)
STEP(UP)
STEP(START, B, 100)
STEP(OLD_GENERATION, C, B)
STEP(REPLY, C, 10, STALE) /* a reply of the old generation is stale */
STEP(OTHER_INSTANCE, C, B)
STEP(REPLY, C, 10, STALE) /* a reply of another instance is stale */
STEP(CANCEL, C)
STEP(TIMER, 10)

VECTOR(13, HistoryForgets)
STEP(START, A, 100)
STEP(TIMER, 100)
STEP(EVENT, A, TIMED_OUT, ERR_EXPIRED)
STEP(OTHER_ENDINGS, HISTORY_LESS_ONE)
STEP(REPLY, A, 120, LATE)
STEP(OTHER_ENDINGS, 1)
STEP(REPLY, A, 140, UNKNOWN)

VECTOR(14, LastID)
STEP(SKIP_TO_LAST_ID)
STEP(START, A, 100)
STEP(REPLY, A, 10, COMPLETES)
STEP(EVENT, A, COMPLETED, OK)
STEP(SUBMIT, B, 100, ERR_EXHAUSTED)

VECTOR(14, LastGeneration)
STEP(SKIP_TO_LAST_GENERATION)
STEP(DOWN)
STEP(RESTART, OK)
STEP(DOWN)
STEP(RESTART, ERR_EXHAUSTED)
STEP(UP)
STEP(STATE, STATE_FAILED)
STEP(SUBMIT, A, 100, OK)
STEP(ADMIT, 0)
STEP(EVENT, A, REJECTED, ERR_EXHAUSTED)

VECTOR(15, TheBooks)
STEP(SUBMIT, A, 100, OK)
STEP(BOOKS, 1, 0, 0, 1, 0, 0)
STEP(ADMIT, 1)
STEP(EVENT, A, ACCEPTED, OK)
STEP(BOOKS, 1, 1, 0, 0, 0, 1)
STEP(SUBMIT, B, 100, OK)
STEP(BOOKS, 2, 1, 0, 1, 0, 1)
STEP(ADMIT, 2)
STEP(EVENT, B, REJECTED, ERR_FULL)
STEP(BOOKS, 2, 1, 1, 0, 0, 1)
STEP(REPLY, A, 3, COMPLETES)
STEP(EVENT, A, COMPLETED, OK)
STEP(BOOKS, 2, 1, 1, 0, 1, 0)
STEP(SUBMIT, C, 100, OK)
STEP(POST_STOP)
STEP(BOOKS, 3, 1, 1, 1, 1, 0)
STEP(STOP, 4)
STEP(EVENT, C, REJECTED, ERR_CLOSED)
STEP(BOOKS, 3, 1, 2, 0, 1, 0)
STEP(STATE, STATE_CLOSED)
