// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <getopt.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/loop.h"
#include "base/text.h"
#include "daemon/daemon.h"
#include "daemon/process.h"
#include "device/config.h"

enum choice {
	STORE,
	DAEMON,
	CONFIG,
	SET,
	LIST_STORES,
	HELP,
	VERSION,
	/* These are how urbd has offline work done. */
	CREATE,
	CHECK,
	MIGRATE,
	EXPORT_DB,
	FORCE,
	SPARSE,
	DB,
	DB_SIZE,
	NO_DB,
	WAL,
	WAL_SIZE,
	NO_WAL,
	REPAIR,
	DROP_LOG_TAIL,
	DROP_UNREACHABLE,
	NO_PROGRESS,
	CHOICES,
};

static const struct option options[CHOICES + 1] = {
	[STORE] = { "store", required_argument, NULL, STORE },
	[DAEMON] = { "daemon", no_argument, NULL, DAEMON },
	[CONFIG] = { "config", required_argument, NULL, CONFIG },
	[SET] = { "set", required_argument, NULL, SET },
	[LIST_STORES] = { "list-stores", no_argument, NULL, LIST_STORES },
	[HELP] = { "help", no_argument, NULL, HELP },
	[VERSION] = { "version", no_argument, NULL, VERSION },
	[CREATE] = { "create", required_argument, NULL, CREATE },
	[CHECK] = { "check", no_argument, NULL, CHECK },
	[MIGRATE] = { "migrate", no_argument, NULL, MIGRATE },
	[EXPORT_DB] = { "export-db", required_argument, NULL, EXPORT_DB },
	[DB] = { "db", required_argument, NULL, DB },
	[DB_SIZE] = { "db-size", required_argument, NULL, DB_SIZE },
	[NO_DB] = { "no-db", no_argument, NULL, NO_DB },
	[WAL] = { "wal", required_argument, NULL, WAL },
	[WAL_SIZE] = { "wal-size", required_argument, NULL, WAL_SIZE },
	[NO_WAL] = { "no-wal", no_argument, NULL, NO_WAL },
	[FORCE] = { "force", no_argument, NULL, FORCE },
	[SPARSE] = { "sparse", no_argument, NULL, SPARSE },
	[REPAIR] = { "repair", no_argument, NULL, REPAIR },
	[DROP_LOG_TAIL] = { "drop-log-tail", no_argument, NULL, DROP_LOG_TAIL },
	[DROP_UNREACHABLE] = { "drop-unreachable", no_argument, NULL,
			       DROP_UNREACHABLE },
	[NO_PROGRESS] = { "no-progress", no_argument, NULL, NO_PROGRESS },
};

struct request {
	const char *given[CHOICES]; /* "" for a switch */
	const char **assignments;
	size_t nr_assignments;
	const char **stores;
	size_t nr_stores;
};

static void print_help(void)
{
	puts("usage: urbdd [--store PATH]... [--daemon] [--config FILE] [--set KEY=VALUE]...\n"
	     "\n"
	     "Serves the images of one or more stores, until SIGTERM.\n"
	     "\n"
	     "  --store PATH     a file or device that 'urbd store create' formatted\n"
	     "  --daemon         return once it serves, and log to syslog from then on\n"
	     "  --config FILE    the INI file of settings (default: " DEFAULT_CONFIG
	     ")\n"
	     "  --set KEY=VALUE  change a setting, whatever the file says\n"
	     "  --list-stores    print the stores that the settings name, and exit\n"
	     "  --help, --version\n"
	     "\n"
	     "Its sockets are in $URBD_RUN_DIR, else in /run/urbd for root and in\n"
	     "$XDG_RUNTIME_DIR/urbd for other users.\n"
	     "\n"
	     "Settings:");
	settings_describe(stdout);
}

static int read_request(int argc, char **argv, struct request *request,
			struct error *error)
{
	int found;

	while ((found = getopt_long(argc, argv, ":h", options, NULL)) != -1) {
		if (found == 'h')
			found = HELP;
		if (found >= CHOICES)
			return fail(error, -EINVAL,
				    "%s '%s': see 'urbdd --help'",
				    found == ':' ? "no value for" :
						   "unrecognised option",
				    argv[optind - 1]);
		if (found == STORE)
			request->stores[request->nr_stores++] = optarg;
		if (found == SET)
			request->assignments[request->nr_assignments++] =
				optarg;
		else if (request->given[found] && found != STORE)
			return fail(error, -EINVAL,
				    "--%s is given more than once",
				    options[found].name);
		else
			request->given[found] = optarg ?: "";
	}
	if (optind < argc)
		return fail(
			error, -EINVAL,
			"unexpected argument '%s': name the store with --store PATH",
			argv[optind]);
	return 0;
}

static int read_settings(const struct request *request,
			 struct settings *settings, struct error *error)
{
	const char *given = request->given[CONFIG];
	int err = settings_load(settings, given ?: DEFAULT_CONFIG, error);

	if (err == -ENOENT && !given)
		err = 0;
	for (size_t i = 0; i < request->nr_assignments && !err; i++)
		err = settings_assign(settings, request->assignments[i], error);
	if (!err && request->nr_stores)
		err = settings_name_stores(settings, request->stores,
					   request->nr_stores, error);
	return err;
}

static int no_store(struct error *error)
{
	return fail(
		error, -EINVAL,
		"name a store with --store PATH, or with 'store = PATH' in " DEFAULT_CONFIG
		"; 'urbd store create PATH --size 20G' makes one");
}

static void configure_io(const struct settings *settings)
{
	if (!settings->bdev_ioring)
		loop_forbid_ring();
	dev_config = (struct dev_config){
		.depth = settings->bdev_aio_max_queue_depth,
		.sqpoll = settings->bdev_ioring_sqthread_poll,
		.iopoll = settings->bdev_ioring_hipri,
		.discard = settings->bdev_enable_discard,
		.write_hints = settings->bdev_write_hints,
	};
}

static int serve_stores(const struct request *request,
			const struct settings *settings, struct error *error)
{
	const char *const *paths = (const char *const *)settings->store.paths;
	const size_t count = settings->store.count;
	int err = 0;

	if (!count)
		return no_store(error);
	if (request->given[DAEMON])
		err = process_fork(error);
	return err ?: daemon_serve(paths, count, settings, error);
}

static int serve(const struct request *request, struct error *error)
{
	struct settings settings;
	int err;

	settings_init(&settings);
	err = read_settings(request, &settings, error);
	if (!err && request->given[LIST_STORES]) {
		for (u32 i = 0; i < settings.store.count; i++)
			puts(settings.store.paths[i]);
	} else if (!err) {
		configure_io(&settings);
		err = serve_stores(request, &settings, error);
	}
	settings_destroy(&settings);
	return err;
}

static int read_side(const char *path, const char *size, bool remove,
		     struct side_request *side, struct error *error)
{
	*side = (struct side_request){ .path = path, .remove = remove };
	if (size && parse_size(size, MiB, &side->size, error))
		return -EINVAL;
	if (size && !side->size)
		return fail(error, -EINVAL, "a device's size cannot be 0");
	return 0;
}

static int read_sides(const char *const *given, struct sides *sides,
		      struct error *error)
{
	int err;

	*sides = (struct sides){ .force = given[FORCE] };
	err = read_side(given[DB], given[DB_SIZE], given[NO_DB],
			&sides->requests[PLACE_DB], error);
	err = err   ?:
		      read_side(given[WAL], given[WAL_SIZE], given[NO_WAL],
				&sides->requests[PLACE_WAL], error);
	return err ?: sides_check(sides, error);
}

static int create(const char *const *given, struct error *error)
{
	struct sides sides;
	u64 size;
	int err = parse_size(given[CREATE], 1, &size, error);

	err = err ?: read_sides(given, &sides, error);
	return err   ?:
		       offline_create(given[STORE], size, given[SPARSE], &sides,
				      error);
}

static int migrate(const char *const *given, struct error *error)
{
	struct sides sides;
	const int err = read_sides(given, &sides, error);

	return err   ?:
		       offline_migrate(given[STORE], &sides, given[NO_PROGRESS],
				       error);
}

/* One store's faults do not keep the others from being checked. */
static int check(const struct request *request, struct error *error)
{
	const char *const *given = request->given;
	const struct check_options wanted = {
		.repair = given[REPAIR],
		.drop_log_tail = given[DROP_LOG_TAIL],
		.drop_unreachable = given[DROP_UNREACHABLE],
	};
	int first = 0;

	for (size_t i = 0; i < request->nr_stores; i++) {
		struct error why;
		int err;

		if (request->nr_stores > 1) {
			printf("%s:\n", request->stores[i]);
			fflush(stdout);
		}
		err = offline_check(request->stores[i], wanted,
				    given[NO_PROGRESS], &why);
		if (err && !first)
			first = fail(error, err, "%s", why.text);
		else if (err)
			report(REPORT_ERROR, "%s", why.text);
	}
	return first;
}

static int run(const struct request *request, struct error *error)
{
	const char *const *given = request->given;

	if (given[HELP]) {
		print_help();
		return 0;
	}
	if (given[VERSION]) {
		puts("urbdd " URBD_VERSION);
		return 0;
	}
	if (!given[STORE] && (given[CREATE] || given[CHECK] || given[MIGRATE] ||
			      given[EXPORT_DB]))
		return no_store(error);
	if (request->nr_stores > 1 &&
	    (given[CREATE] || given[MIGRATE] || given[EXPORT_DB]))
		return fail(error, -EINVAL, "--store is given more than once");
	if (given[CREATE])
		return create(given, error);
	if (given[CHECK])
		return check(request, error);
	if (given[MIGRATE])
		return migrate(given, error);
	if (given[EXPORT_DB])
		return offline_export_db(given[STORE], given[EXPORT_DB],
					 given[NO_PROGRESS], error);
	for (enum choice choice = FORCE; choice < CHOICES; choice++) {
		if (given[choice])
			return fail(error, -EINVAL,
				    "--%s belongs to 'urbd store'",
				    options[choice].name);
	}
	return serve(request, error);
}

/*
 * If the store got the number of a closed stderr, messages would overwrite it.
 */
static void fill_standard_descriptors(void)
{
	int fd;

	do
		fd = open("/dev/null", O_RDWR);
	while (fd >= 0 && fd <= STDERR_FILENO);
	close(fd);
}

int main(int argc, char **argv)
{
	struct request request = {
		.assignments = xreallocarray(NULL, argc, sizeof(char *)),
		.stores = xreallocarray(NULL, argc, sizeof(char *)),
	};
	struct error error;
	int err;

	fill_standard_descriptors();
	signal(SIGXFSZ, SIG_IGN);
	err = read_request(argc, argv, &request, &error) ?:
							   run(&request, &error);
	if (err) {
		char *text = escape_text(error.text);

		report(REPORT_ERROR, "%s", text);
		free(text);
	}
	free(request.assignments);
	free(request.stores);
	return -err;
}
