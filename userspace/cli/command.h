/* SPDX-License-Identifier: GPL-2.0 */
/* The commands of urbd. One table drives parsing and help. */
#ifndef CLI_COMMAND_H
#define CLI_COMMAND_H

#include "base/report.h"
#include "image/options.h"

/* rbd exits with 1 when it cannot make sense of the command line. */
#define EUSAGE 1

struct flag {
	const char *name; /* without the dashes */
	char letter; /* or 0 */
	const char *value; /* what help calls the value; NULL for a switch */
	const char *help; /* NULL hides it from help */
	bool repeats; /* given twice, its values are joined with commas */
	bool unsupported; /* rbd has it; urbd refuses it by name */
};

#define MAX_FLAGS 40
#define CEPH_FLAGS 9
#define FLAGS(...) ((const struct flag[]){ __VA_ARGS__, { 0 } })

/* clang-format off */
#define FLAG(name_, letter_, value_, ...) \
	{ .name = name_, .letter = letter_, .value = value_, .help = __VA_ARGS__ }

#define UNSUPPORTED(name, value) FLAG(name, 0, value, NULL, .unsupported = true)

#define POOL_FLAGS                              \
	FLAG("pool", 'p', "NAME", "pool name"), \
	FLAG("namespace", 0, "NAME", "namespace name")
/* For args_spec(). */
#define IMAGE_FLAGS POOL_FLAGS, FLAG("image", 0, "NAME", "image name")
/* For args_dest_spec(). */
#define DEST_FLAGS                                                 \
	FLAG("dest-pool", 0, "NAME", "destination pool"),           \
	FLAG("dest-namespace", 0, "NAME", "destination namespace"), \
	FLAG("dest", 0, "NAME", "destination image")
#define IMAGE_ID_FLAG FLAG("image-id", 0, "ID", "the image's id, which finds it in the trash too")
#define SNAP_FLAG FLAG("snap", 0, "NAME", "snapshot name")
/* For cli/output.h. */
#define FORMAT_FLAGS                                                \
	FLAG("format", 0, "FORMAT", "plain (the default), json or xml"), \
	FLAG("pretty-format", 0, NULL, "indent the JSON or XML")
#define PROGRESS_FLAG FLAG("no-progress", 0, NULL, "show no progress")
/* clang-format on */

#define MAX_OPERANDS 8

struct args {
	const struct command *command;
	const char *operands[MAX_OPERANDS]; /* NULL where none was given */
	u32 nr_operands;
	char *values[MAX_FLAGS]; /* private */
	char *ceph[CEPH_FLAGS]; /* see cli/ceph_flags.h */
	const char *options[OPTIONS]; /* see cli/defaults.h */
};

/* Tables of commands end with an empty entry. */
struct command {
	const char *name; /* such as "device map" */
	const char *aliases[3];
	const char *operands; /* for help, such as "SPEC" */
	u32 max_operands; /* run() checks for those that it needs */
	const char *summary;
	const char *example; /* a whole command line */
	const struct flag *flags;
	const char *format; /* without --format; NULL for plain */
	bool takes_ceph_flags; /* even if no spec says ceph: */
	/*
	 * Gives 0, or a negative errno whose number is the exit code. The text
	 * of @error, if there is one, is printed.
	 */
	int (*run)(const struct args *args, struct error *error);
};

extern const struct command create_commands[];
extern const struct command info_commands[];
extern const struct command image_commands[];
extern const struct command upkeep_commands[];
extern const struct command pool_commands[];
extern const struct command trash_commands[];
extern const struct command group_commands[];
extern const struct command lock_commands[];
extern const struct command snap_commands[];
extern const struct command clone_commands[];
extern const struct command diff_commands[];
extern const struct command usage_commands[];
extern const struct command map_commands[];
extern const struct command feature_commands[];
extern const struct command transfer_commands[];
extern const struct command device_commands[];
extern const struct command bench_commands[];
extern const struct command health_commands[];
extern const struct command store_commands[];
extern const struct command array_commands[];
extern const struct command migration_commands[];
extern const struct command task_commands[];
extern const struct command metadata_commands[];
extern const struct command config_commands[];
extern const struct command perf_commands[];
extern const struct command daemon_commands[];
extern const struct command purge_schedule_commands[];
extern const struct command mirror_schedule_commands[];

/* Runs the command line against a NULL-terminated list of tables. */
int command_run(const struct command *const *tables, int argc, char **argv,
		struct error *error);

/* The value of the flag @name: "" for a switch, and NULL if not given. */
const char *args_value(const struct args *args, const char *name);

/* These leave *@out alone if the flag is absent. A bare size counts @unit. */
int args_number(const struct args *args, const char *name, u64 *out,
		struct error *error);
int args_size(const struct args *args, const char *name, u64 unit, u64 *out,
	      struct error *error);
/* The --size of a store. Leaves 0 if there is none. */
int args_store_size(const struct args *args, u64 *size, struct error *error);

/*
 * The image that the first operand and IMAGE_FLAGS (and SNAP_FLAG,
 * IMAGE_ID_FLAG) name, as pool/[namespace/]image[@snap], to free().
 */
int args_spec(const struct args *args, char **out, struct error *error);

/* Likewise from the operand number @operand and DEST_FLAGS. */
int args_dest_spec(const struct args *args, u32 operand, char **out,
		   struct error *error);

#endif
