// SPDX-License-Identifier: GPL-2.0
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "array/stores.h"
#include "control/cache_methods.h"
#include "control/methods.h"
#include "control/server.h"
#include "daemon/berth.h"
#include "daemon/budget.h"
#include "daemon/daemon.h"
#include "daemon/process.h"
#include "daemon/rundir.h"
#include "device/file.h"
#include "device/path.h"
#include "front/front.h"
#include "image/proxy.h"
#include "image/purge.h"
#include "image/traffic.h"
#include "image/upkeep.h"
#include "image/watch.h"
#include "migration/migration.h"
#include "migration/task.h"
#include "mirror/mirrors.h"
#include "remote/ceph/ceph.h"

#define REMOTE_PATIENCE (10 * SEC)

/* Devices come first: they take back their locks before any new client can. */
static const struct front *const fronts[] = { &netlink_front, &nbd_front };

static const struct method *const own_methods[] = {
	array_methods,	   ceph_methods,	ceph_stage_methods,
	place_methods,	   name_methods,	group_methods,
	compact_methods,   config_methods,	diff_methods,
	image_methods,	   map_methods,		perf_methods,
	scrub_methods,	   snap_methods,	stage_methods,
	migration_methods, store_methods,	cache_methods,
	mirror_methods,	   mirror_pool_methods, schedule_methods,
	defrag_methods,	   health_methods,
};

struct daemon {
	struct front_env env;
	struct served served;
	struct array_host host;
	struct run_dir run_dir;
	void *front_states[ARRAY_SIZE(fronts)];
	struct service
		services[ARRAY_SIZE(own_methods) + ARRAY_SIZE(fronts) + 1];
	size_t nr_services;
	int signal_fd;
	struct loop_op signal_op;
	bool stopping;
	struct timer patience;
	struct budget budget;
};

static void add_service(struct daemon *daemon, const struct method *methods,
			void *context)
{
	if (methods)
		daemon->services[daemon->nr_services++] =
			(struct service){ methods, context };
}

static void signalled(struct loop_op *op, int result)
{
	container_of(op, struct daemon, signal_op)->stopping = true;
}

/* Ending at once loses nothing: devices send their requests again. */
static void lose_patience(struct timer *timer)
{
	if (!remotes_alive())
		return;
	report(REPORT_WARNING,
	       "a remote image does not answer, so the daemon stops without closing the store; the next start will recover it");
	_exit(ETIMEDOUT);
}

static void report_stores(const struct daemon *daemon)
{
	for_each_store(id, array_stores(daemon->served.array)) {
		struct store_view view;

		array_view(daemon->served.array, id, &view);
		if (!view.absence)
			report(REPORT_INFO, "serving %s in %s", view.path,
			       daemon->env.run_dir);
	}
}

static int serve_calls(struct daemon *daemon, struct error *error)
{
	struct loop *loop = daemon->env.loop;
	struct server *server;
	int err;

	for (size_t i = 0; i < ARRAY_SIZE(own_methods); i++)
		add_service(daemon, own_methods[i], &daemon->served);
	err = server_start(loop, daemon->env.run_dir, daemon->services, &server,
			   error);
	if (err)
		return err;
	proxies_start(daemon->served.catalog);
	daemon->signal_op.done = signalled;
	io_uring_prep_poll_add(loop_sqe(loop, &daemon->signal_op),
			       daemon->signal_fd, POLLIN);
	process_ready();
	report_stores(daemon);
	while (!daemon->stopping) {
		budget_review(&daemon->budget, &daemon->served);
		loop_turn(loop);
	}
	mirrors_halt(daemon->served.mirrors);
	ceph_stop(daemon->served.sched);
	daemon->patience.fire = lose_patience;
	sched_timer(daemon->served.sched, &daemon->patience, REMOTE_PATIENCE);
	traffic_lift_limits(daemon->served.catalog);
	while (!server_stop(server))
		loop_turn(loop);
	return 0;
}

static int serve_fronts(struct daemon *daemon, struct error *error)
{
	size_t started;
	int err = 0;

	for (started = 0; started < ARRAY_SIZE(fronts); started++) {
		void **state = &daemon->front_states[started];

		err = fronts[started]->start(&daemon->env, state, error);
		if (err)
			break;
		add_service(daemon, fronts[started]->methods, *state);
	}
	err = err ?: serve_calls(daemon, error);
	catalog_stop(daemon->served.catalog);
	while (started--) {
		while (!fronts[started]->stop(daemon->front_states[started]))
			loop_turn(daemon->env.loop);
	}
	return err;
}

static u64 wall_clock(void)
{
	return time(NULL);
}

static int serve_catalog(struct daemon *daemon, struct error *error)
{
	struct served *served = &daemon->served;
	int err = catalog_open(served->array, served->sched, &served->catalog,
			       error);

	if (err)
		return err;
	ceph_start(catalog_store_uuid(served->catalog));
	daemon->env.catalog = served->catalog;
	catalog_keep_times(served->catalog, wall_clock);
	catalog_set_slow_limit(served->catalog,
			       served->settings->slow_request_ms * MSEC);
	upkeep_start(served->catalog, served->settings->defrag_idle_ms * MSEC);
	migrations_start(served->catalog);
	served->tasks = tasks_start(served->catalog);
	served->mirrors = mirrors_start(served->catalog, daemon->env.loop,
					daemon->env.run_dir);
	served->purger = purger_start(served->catalog, wall_clock);
	err = serve_fronts(daemon, error);
	while (!purger_stop(served->purger))
		loop_turn(daemon->env.loop);
	while (!upkeep_stop(served->catalog))
		loop_turn(daemon->env.loop);
	while (!mirrors_stop(served->mirrors))
		loop_turn(daemon->env.loop);
	while (!caches_stop(served->catalog))
		loop_turn(daemon->env.loop);
	while (!tasks_stop(served->tasks))
		loop_turn(daemon->env.loop);
	while (!migrations_stop(served->catalog))
		loop_turn(daemon->env.loop);
	catalog_close(served->catalog);
	while (remotes_alive())
		loop_turn(daemon->env.loop);
	timer_cancel(&daemon->patience);
	return err;
}

static struct daemon *daemon_of(struct array_host *host)
{
	return container_of(host, struct daemon, host);
}

static void turn(struct array_host *host)
{
	loop_turn(daemon_of(host)->env.loop);
}

static int hire(struct array_host *host, struct berth **out,
		struct error *error)
{
	return berth_start(host->sched,
			   daemon_of(host)->env.settings->spin_us * USEC, out,
			   error);
}

static void close_device(struct dev *dev)
{
	dev->ops->close(dev);
}

/*
 * Nothing is written to a store before its lock and the run folder's are held.
 */
static int open_device(struct array_host *host, struct berth *berth,
		       const char *path, struct dev **out, struct error *error)
{
	struct daemon *daemon = daemon_of(host);
	struct dev *dev;
	int err = dev_file_open(path,
				berth ? berth_loop(berth) : daemon->env.loop,
				&dev, error);

	if (err)
		return err;
	if (!daemon->env.run_dir) {
		err = run_dir_claim(&daemon->run_dir,
				    daemon->env.settings->nbd_group, error);
		daemon->env.run_dir = err ? NULL : daemon->run_dir.path;
	}
	if (err)
		close_device(dev);
	else
		*out = dev;
	return err;
}

static struct store_config store_config_of(const struct settings *settings)
{
	return (struct store_config){
		.memory = budget_most(settings),
		.rocksdb_annex = settings->rocksdb_options_annex,
	};
}

static int open_array(struct daemon *daemon, const char *const *paths,
		      size_t count, struct error *error)
{
	const struct settings *settings = daemon->env.settings;
	char **lasting = xreallocarray(NULL, count, sizeof(*lasting));
	int err;

	daemon->host = (struct array_host){
		.sched = daemon->served.sched,
		.config = store_config_of(settings),
		.turn = turn,
		.hire = hire,
		.dismiss = berth_stop,
		.open = open_device,
		.close = close_device,
	};
	for (size_t i = 0; i < count; i++)
		lasting[i] = lasting_path(paths[i], PATH_MAX);
	err = array_open(&daemon->host, (const char *const *)lasting, count,
			 &daemon->served.array, error);
	while (count--)
		free(lasting[count]);
	free(lasting);
	return err;
}

static int serve_array(struct daemon *daemon, const char *const *paths,
		       size_t count, struct error *error)
{
	int err = open_array(daemon, paths, count, error);

	if (!err) {
		struct error ignored;
		int closed;

		err = serve_catalog(daemon, error);
		closed = array_close(daemon->served.array,
				     err ? &ignored : error);
		err = err ?: closed;
	}
	if (daemon->env.run_dir)
		run_dir_release(&daemon->run_dir);
	return err;
}

int daemon_serve(const char *const *paths, size_t count,
		 const struct settings *settings, struct error *error)
{
	struct daemon daemon = {
		.env.settings = settings,
		.served.settings = settings,
		.signal_fd = process_prepare(error),
	};
	int err;

	if (daemon.signal_fd < 0)
		return daemon.signal_fd;
	err = loop_create(settings->spin_us * USEC, &daemon.env.loop, error);
	if (!err) {
		daemon.served.sched = loop_sched(daemon.env.loop);
		err = serve_array(&daemon, paths, count, error);
		loop_destroy(daemon.env.loop);
	}
	close(daemon.signal_fd);
	return err;
}
