// SPDX-License-Identifier: GPL-2.0
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "control/cache_methods.h"
#include "control/methods.h"
#include "control/server.h"
#include "daemon/budget.h"
#include "daemon/daemon.h"
#include "daemon/process.h"
#include "daemon/rundir.h"
#include "device/file.h"
#include "front/front.h"
#include "image/proxy.h"
#include "image/traffic.h"
#include "image/watch.h"
#include "migration/migration.h"
#include "migration/task.h"
#include "remote/ceph/ceph.h"

#define REMOTE_PATIENCE (10 * SEC)

/* Devices come first: they take back their locks before any new client can. */
static const struct front *const fronts[] = { &netlink_front, &nbd_front };

static const struct method *const own_methods[] = {
	ceph_methods,  ceph_stage_methods, place_methods,     name_methods,
	group_methods, compact_methods,	   config_methods,    diff_methods,
	image_methods, map_methods,	   perf_methods,      scrub_methods,
	snap_methods,  stage_methods,	   migration_methods, store_methods,
	cache_methods,
};

struct daemon {
	struct front_env env;
	struct served served;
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
	report(REPORT_INFO, "serving %s in %s", daemon->served.path,
	       daemon->env.run_dir);
	while (!daemon->stopping) {
		budget_review(&daemon->budget, &daemon->served);
		loop_turn(loop);
	}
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
	migrations_start(served->catalog);
	served->tasks = tasks_start(served->catalog);
	err = serve_fronts(daemon, error);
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

static int serve_store(struct daemon *daemon, struct dev *dev,
		       struct error *error)
{
	struct served *served = &daemon->served;
	const struct store_config config = {
		.memory = budget_most(served->settings),
		.rocksdb_annex = served->settings->rocksdb_options_annex,
	};
	int closed, err;

	err = store_open(dev, served->sched, &config, &served->store, error);
	if (err)
		return err;
	served->array = array_new(served->store);
	err = serve_catalog(daemon, error);
	while (!store_stop(served->store))
		loop_turn(daemon->env.loop);
	closed = store_close(served->store);
	array_free(served->array);
	if (closed && !err)
		return fail(
			error, closed,
			"cannot close %s cleanly: %s; the next start will recover it",
			served->path, strerror(-closed));
	return err;
}

/* Nothing is written to the store before both locks are held. */
static int serve_path(struct daemon *daemon, const char *path,
		      struct error *error)
{
	struct run_dir run_dir;
	struct dev *dev;
	char *real_path;
	int err = dev_file_open(path, daemon->env.loop, &dev, error);

	if (err)
		return err;
	real_path = realpath(path, NULL);
	daemon->served.path = real_path ?: path;
	err = run_dir_claim(&run_dir, daemon->env.settings->nbd_group, error);
	if (!err) {
		daemon->env.run_dir = run_dir.path;
		err = serve_store(daemon, dev, error);
		run_dir_release(&run_dir);
	}
	free(real_path);
	dev->ops->close(dev);
	return err;
}

int daemon_serve(const char *path, const struct settings *settings,
		 struct error *error)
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
		err = serve_path(&daemon, path, error);
		loop_destroy(daemon.env.loop);
	}
	close(daemon.signal_fd);
	return err;
}
