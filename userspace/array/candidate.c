// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "array/candidate.h"
#include "array/outcome.h"
#include "device/path.h"

struct candidate *candidate_at(struct assembly *assembly, const char *path)
{
	for_each_candidate(one, assembly) {
		if (same_file(one->path, path))
			return one;
	}
	return NULL;
}

static struct candidate *find_uuid(struct assembly *assembly, const u8 *uuid)
{
	for_each_candidate(one, assembly) {
		if (one->member && !memcmp(one->member->stats.uuid, uuid, 16))
			return one;
	}
	return NULL;
}

int candidate_reject(struct assembly *assembly, struct candidate *one, int err)
{
	one->err = err;
	member_shut(&one->member);
	return one->named ? fail(assembly->error, err, "%s", one->why.text) : 0;
}

struct arrival {
	struct outcome outcome;
	struct member *member;
};

static void note_arrival(void *arg, int err, struct member *member)
{
	struct arrival *arrival = arg;

	arrival->member = member;
	note_outcome(&arrival->outcome, err);
}

int candidate_open(struct assembly *assembly, const char *path, bool named)
{
	struct arrival arrival = { 0 };
	const struct candidate *twin;
	bool own_thread = false;
	struct candidate *one;

	for_each_candidate(other, assembly)
		own_thread |= !!other->member;
	one = &assembly->candidates[assembly->count++];
	one->path = xstrdup(path);
	one->named = named;
	member_open(assembly->array->host, path, own_thread, &one->why,
		    note_arrival, &arrival);
	one->err = await_outcome(assembly->array->host, &arrival.outcome);
	if (one->err == -EBUSY && named)
		return fail(assembly->error, one->err, "%s", one->why.text);
	twin = one->err ? NULL :
			  find_uuid(assembly, arrival.member->stats.uuid);
	one->member = arrival.member;
	if (!twin)
		return 0;
	return candidate_reject(
		assembly, one,
		fail(&one->why, -EEXIST,
		     "%s and %s are copies of one store: name only one",
		     twin->path, path));
}

void find_newest(struct assembly *assembly)
{
	for_each_candidate(one, assembly) {
		const struct member *newest = assembly->newest;
		struct member *member = one->member;

		if (!member || !is_listed(&member->roll, member))
			continue;
		if (!newest || (rolls_are_akin(&member->roll, &newest->roll) &&
				roll_is_newer(&member->roll, &newest->roll)))
			assembly->newest = member;
	}
}

/* A copy of one store must not take in the originals of the others. */
static bool has_moved(struct assembly *assembly)
{
	const struct roll *roll = &assembly->newest->roll;

	for_each_candidate(one, assembly) {
		const int id =
			one->member ? roll_find(roll, one->member->stats.uuid) :
				      -ENOENT;

		if (id >= 0 && !same_file(roll->stores[id].path, one->path))
			return true;
	}
	return roll->apart;
}

/* Disks trade names, so a store may be at the path of any of them. */
static const char *untried_path(struct assembly *assembly)
{
	const struct roll *roll = &assembly->newest->roll;
	bool lacking = false;

	for_each_store(id, roll->listed)
		lacking |= !find_uuid(assembly, roll->stores[id].uuid);
	for_each_store(id, lacking ? roll->listed : 0) {
		if (!candidate_at(assembly, roll->stores[id].path))
			return roll->stores[id].path;
	}
	return NULL;
}

void open_remembered(struct assembly *assembly)
{
	const char *path;

	assembly->moved = has_moved(assembly);
	while (!assembly->moved && assembly->count < MAX_CANDIDATES &&
	       (path = untried_path(assembly))) {
		candidate_open(assembly, path, false);
		find_newest(assembly);
	}
}
