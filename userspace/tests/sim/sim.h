/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A simulated I/O thread and device. One seed decides every delay and fault.
 *
 *	struct sim sim;
 *	struct dev *dev;
 *
 *	sim_init(&sim, seed);
 *	dev = sim_dev_new(&sim, 256 * MiB);
 *	... start work on dev and &sim.sched ...
 *	sim_run_until(&sim, &done);
 *	sim_dev_freeze(dev);
 *	... sim_drain(&sim), and close what is open ...
 *	sim_dev_restart(dev, SIM_POWER_CUT);
 *	... reopen and check ...
 *	dev->ops->close(dev);
 */
#ifndef TESTS_SIM_SIM_H
#define TESTS_SIM_SIM_H

#include "device/dev.h"
#include "tests/support/rng.h"

/* Only the thread that steps it may call. Jobs run on that thread too. */
struct sim {
	struct sched sched;
	struct rng rng;
	u64 now;
	u32 pending; /* jobs and device requests */
	/*
	 * Lets the I/O thread go on during a job's blocking I/O. Only for tests
	 * that start no threads.
	 */
	bool interleave;
	bool discards; /* for the devices made from now on */
	bool in_job;
	/* One job step in four waits up to so much longer. */
	u64 job_delay[LANES];
	u64 read_delay; /* likewise, one submitted read in 64 */
};

void sim_init(struct sim *sim, u64 seed);

/* Handles the next events. Gives false if there is none, not even a timer. */
bool sim_step(struct sim *sim);
/* Gives false if @flag is still not set after ten simulated minutes. */
bool sim_run_until(struct sim *sim, const bool *flag);
/* Steps until no task, job or device request is left. Timers may be. */
void sim_drain(struct sim *sim);
void sim_sleep(struct sim *sim, u64 nanoseconds);

/* For the device: how long an operation takes, and a blocking one's wait. */
u64 sim_latency(struct sim *sim);
void sim_yield(struct sim *sim);

/* Each fault strikes one operation in so many, or none for 0. */
struct sim_faults {
	u32 shorten; /* moves only some sectors, or gives EINTR or EAGAIN */
	u32 fail_read;
	u32 fail_write; /* which may still change any of its sectors */
	u32 fail_barrier;
	u32 flip_read; /* gives one wrong bit, this time only */
};

enum sim_crash {
	/* Each sector keeps its last flushed contents or any later ones. */
	SIM_POWER_CUT,
	/* The cache stays, still unflushed. */
	SIM_PROCESS_DEATH,
};

/*
 * A device of zeros that takes memory only for other contents. These calls and
 * its blocking I/O work on any thread; @sim is stepped only for dev_submit().
 * It aborts on I/O that is unaligned or beyond its end.
 */
struct dev *sim_dev_new(struct sim *sim, u64 size);

/*
 * A further device, which @dev owns and opens beside itself by its name. The
 * calls below cover both, but each has its own cache: a power cut may spare
 * one, and a count to a freeze may stop only the one that it ends on.
 */
struct dev *sim_dev_add_side(struct dev *dev, u64 size);
/* A barrier on @dev and on each of its sides. */
int sim_dev_barriers(struct dev *dev);

/* The faults of dev_submit() and of the blocking calls. NULL means none. */
void sim_dev_faults(struct dev *dev, const struct sim_faults *submitted,
		    const struct sim_faults *blocking);

/* The moment of a crash: writes in flight land or not, and all else is EIO. */
void sim_dev_freeze(struct dev *dev);
/* Freezes during the @count'th write or barrier from now; 0 calls that off. */
void sim_dev_freeze_after(struct dev *dev, u64 count);
/* The same, but counts only the blocking ones of jobs. */
void sim_dev_freeze_in_job(struct dev *dev, u64 count);
bool sim_dev_frozen(struct dev *dev);
/* Makes the device work again. No request may be in flight. */
void sim_dev_restart(struct dev *dev, enum sim_crash crash);

/* Flips a bit of the byte at @offset, until its sector is written again. */
void sim_dev_flip(struct dev *dev, u64 offset, u32 bit);
/* Finds a block that holds these BLOCK_BYTES now, at or after *@offset. */
bool sim_dev_find(struct dev *dev, const void *block, u64 *offset);

struct sim_dev_stats {
	u64 changes; /* writes and barriers */
	u64 bytes_read;
	u64 bytes_discarded;
	u64 faults; /* but for shortened operations, which must do no harm */
	u64 trace; /* a hash of each operation's kind, place and length */
	bool froze_in_job; /* the last time */
};

struct sim_dev_stats sim_dev_stats(struct dev *dev);

/* What one device has done, without those beside it. Tests may reset it. */
struct sim_dev_counts {
	u64 bytes_read, bytes_written, barriers;
};

struct sim_dev_counts *sim_dev_counts(struct dev *dev);

#endif
