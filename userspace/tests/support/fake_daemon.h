/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A daemon that tests steer by hand, and the I/O that they aim at its devices.
 * It needs the module and root. Whatever goes wrong ends the program.
 */
#ifndef TESTS_SUPPORT_FAKE_DAEMON_H
#define TESTS_SUPPORT_FAKE_DAEMON_H

#include <liburing.h>

#include "control/module.h"

#define CHECK(condition) \
	((condition) ? (void)0 : check_failed(__FILE__, __LINE__, #condition))
#define CHECK_EQ(got, want) \
	check_equal(__FILE__, __LINE__, #got, (s64)(got), (s64)(want))

_Noreturn void check_failed(const char *file, int line, const char *what);
void check_equal(const char *file, int line, const char *what, s64 got,
		 s64 want);

#define FAKE_AREA URBD_MIN_AREA
#define FAKE_SIZE (1 * GiB)

/* Has 64 KiB objects. */
extern const struct module_identity fake_identity;

struct fake {
	int file;
	u8 *area;
	struct netlink data;
	struct netlink control;
	struct error error; /* of the last refusal */
	u32 taken, count;
	struct urbd_request batch[URBD_MAX_BATCH];
};

struct fake_disk {
	u16 attachment;
	u32 index;
	int fd; /* for direct I/O */
};

/* Opens the sockets only. */
void fake_init(struct fake *fake);
/* These two give 0 or a negative errno. */
int fake_map_area(struct fake *fake);
int fake_connect(struct fake *fake);
/* All three of the above. */
void fake_start(struct fake *fake);
/* Ends the channel, as the daemon's death would. */
void fake_stop(struct fake *fake);

struct nl_msg *fake_add_message(struct fake *fake, u32 attachment,
				const struct module_identity *identity,
				u64 size);
struct nl_msg *fake_attach_message(struct fake *fake,
				   const struct fake_disk *disk,
				   const struct module_identity *identity);
struct nl_msg *fake_resize_message(struct fake *fake, u32 attachment, u64 size);
struct nl_msg *fake_remove_message(struct fake *fake, u32 index, bool force);

/* Sends a command and gives its result. Serves nothing meanwhile. */
int fake_call(struct fake *fake, struct nl_msg *message);
/* Waits for the result of a command, and completes all requests meanwhile. */
int fake_wait_serving(struct fake *fake);

/* Adds a device and opens it. */
struct fake_disk fake_add(struct fake *fake, u16 attachment,
			  const struct module_identity *identity, u64 size);
/* Closes the device and removes it by force. */
void fake_remove(struct fake *fake, const struct fake_disk *disk);

/* Whether a request is at hand within @milliseconds. */
bool fake_has_request(struct fake *fake, int milliseconds);
struct urbd_request fake_request(struct fake *fake);
u8 *fake_buffer(const struct fake *fake, const struct urbd_request *request);

/* Gives the module's verdict on a completion that @socket sends. */
int fake_complete_from(struct fake *fake, struct netlink *socket,
		       struct urbd_ticket ticket, u32 status);
/* Sends a completion that must be taken. */
void fake_complete(struct fake *fake, const struct urbd_request *request,
		   u32 status);

/* One read or write of a device, which runs while the test goes on. */
struct transfer {
	u8 *data;
	bool done;
	int result;
};

/* Its data starts as @fill bytes. It is held until transfers_submit(). */
struct io_uring_sqe *transfer_prepare(struct transfer *transfer,
				      const struct fake_disk *disk, int op,
				      u64 offset, u32 length, u8 fill);
void transfers_submit(void);
/* Both of the above, for a read or a write. Returns once the module has it. */
void transfer_start(struct transfer *transfer, const struct fake_disk *disk,
		    int op, u64 offset, u32 length, u8 fill);
bool transfer_done(struct transfer *transfer);
int transfer_wait(struct transfer *transfer);

bool all_bytes(const u8 *data, size_t length, u8 value);
/* How many devices the module has. */
u32 count_devices(void);

struct scenario {
	const char *name;
	void (*run)(void);
};

#define SCENARIO(function)          \
	{                           \
#function, function \
	}

/* Runs the scenario that the command line names. The table ends with { 0 }. */
int scenario_main(const struct scenario *scenarios, int argc, char **argv);

#endif
