// SPDX-License-Identifier: GPL-2.0
/* Finding an array's stores, and deciding whose catalog counts. */
#include <stdlib.h>
#include <string.h>

#include "array/private.h"
#include "device/path.h"

/* Those that were named, and as many that they remember. */
#define MAX_CANDIDATES (2 * ARRAY_MAX_STORES)

struct candidate {
	char *path;
	bool named;
	struct member *member; /* NULL if it is shut, or the array has it */
	int err;
	struct error why; /* it is no member */
};

struct assembly {
	struct array *array;
	struct error *error;
	struct candidate candidates[MAX_CANDIDATES];
	size_t count;
	struct member *newest; /* by its sequence number */
	bool moved; /* a named store is not where it was */
	bool explained;
};

#define for_each_candidate(one, assembly)                    \
	for (struct candidate *one = (assembly)->candidates; \
	     one < (assembly)->candidates + (assembly)->count; one++)

struct outcome {
	bool known;
	int err;
	struct member *member;
};

static void note_outcome(void *arg, int err)
{
	struct outcome *outcome = arg;

	outcome->known = true;
	outcome->err = err;
}

static void note_member(void *outcome, int err, struct member *member)
{
	((struct outcome *)outcome)->member = member;
	note_outcome(outcome, err);
}

static int await(struct array *array, struct outcome *outcome)
{
	while (!outcome->known)
		array->host->turn(array->host);
	outcome->known = false;
	return outcome->err;
}

static int shut(struct array *array, struct member **member)
{
	struct outcome outcome = { 0 };

	member_close(*member, note_outcome, &outcome);
	*member = NULL;
	return await(array, &outcome);
}

static struct candidate *find_path(struct assembly *assembly, const char *path)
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

/* A named store that does not fit stops the start; another is just missing. */
static int reject(struct assembly *assembly, struct candidate *one, int err)
{
	one->err = err;
	shut(assembly->array, &one->member);
	return one->named ? fail(assembly->error, err, "%s", one->why.text) : 0;
}

static int try_path(struct assembly *assembly, const char *path, bool named)
{
	struct outcome outcome = { 0 };
	const struct candidate *twin;
	bool own_thread = false;
	struct candidate *one;

	for_each_candidate(other, assembly)
		own_thread |= !!other->member;
	one = &assembly->candidates[assembly->count++];
	one->path = xstrdup(path);
	one->named = named;
	member_open(assembly->array->host, path, own_thread, &one->why,
		    note_member, &outcome);
	one->err = await(assembly->array, &outcome);
	if (one->err == -EBUSY && named)
		return fail(assembly->error, one->err, "%s", one->why.text);
	twin = one->err ? NULL :
			  find_uuid(assembly, outcome.member->stats.uuid);
	one->member = outcome.member;
	if (!twin)
		return 0;
	return reject(assembly, one,
		      fail(&one->why, -EEXIST,
			   "%s and %s are copies of one store: name only one",
			   twin->path, path));
}

static bool is_listed(const struct roll *roll, const struct member *member)
{
	return roll_find(roll, member->stats.uuid) >= 0;
}

static u32 size_of(const struct roll *roll)
{
	return __builtin_popcountll(roll->listed);
}

/* Two with one number differ if only one of them heard of a store's coming. */
static bool is_newer(const struct roll *one, const struct roll *other)
{
	return one->sequence != other->sequence ?
		       one->sequence > other->sequence :
		       size_of(one) < size_of(other);
}

static bool is_akin(const struct roll *one, const struct roll *other)
{
	return !memcmp(one->uuid, other->uuid, sizeof(one->uuid));
}

static void find_newest(struct assembly *assembly)
{
	for_each_candidate(one, assembly) {
		const struct member *newest = assembly->newest;
		struct member *member = one->member;

		if (!member || !is_listed(&member->roll, member))
			continue;
		if (!newest || (is_akin(&member->roll, &newest->roll) &&
				is_newer(&member->roll, &newest->roll)))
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
		if (!find_path(assembly, roll->stores[id].path))
			return roll->stores[id].path;
	}
	return NULL;
}

static void try_remembered(struct assembly *assembly)
{
	const char *path;

	assembly->moved = has_moved(assembly);
	while (!assembly->moved && assembly->count < MAX_CANDIDATES &&
	       (path = untried_path(assembly))) {
		try_path(assembly, path, false);
		find_newest(assembly);
	}
}

/* Rule 5. Gives a store that knows of writes which @member lacks, or NULL. */
static const struct member *find_witness(struct assembly *assembly,
					 const struct member *member)
{
	for_each_candidate(one, assembly) {
		const struct member *other = one->member;
		const int id =
			other ? roll_find(&other->roll, member->stats.uuid) :
				-ENOENT;

		if (id >= 0 &&
		    other->roll.stores[id].mileage > mileage_of(&member->stats))
			return other;
	}
	return NULL;
}

static int reject_outdated(struct assembly *assembly, struct candidate *one,
			   const struct member *witness)
{
	return reject(
		assembly, one,
		fail(&one->why, -ESTALE,
		     "%s is an outdated copy, from before the last use of %s: name the real store, or leave it out",
		     one->path, witness->path));
}

static int reject_those_that_lack_writes(struct assembly *assembly)
{
	int err = 0;

	for_each_candidate(one, assembly) {
		const struct member *witness =
			one->member && !err ?
				find_witness(assembly, one->member) :
				NULL;

		if (witness)
			err = reject_outdated(assembly, one, witness);
	}
	assembly->newest = NULL;
	find_newest(assembly);
	return err;
}

static bool is_stale(const struct assembly *assembly,
		     const struct member *member)
{
	/* Rule 1. */
	return !is_akin(&member->roll, &assembly->newest->roll) ||
	       member->roll.sequence + 1 < assembly->newest->roll.sequence;
}

/* Rule 2. */
static bool outranks(const struct roll *one, const struct roll *other)
{
	if (one->term != other->term)
		return one->term > other->term;
	return one->pinned != other->pinned ? one->pinned :
					      is_newer(one, other);
}

static bool may_lead(const struct assembly *assembly,
		     const struct member *member)
{
	return member && is_listed(&member->roll, member) &&
	       is_listed(&assembly->newest->roll, member) &&
	       !is_stale(assembly, member);
}

static int choose_source(struct assembly *assembly, struct member **out)
{
	struct member *best = assembly->newest;

	for_each_candidate(one, assembly) {
		if (may_lead(assembly, one->member) &&
		    outranks(&one->member->roll, &best->roll))
			best = one->member;
	}
	*out = best;
	for_each_candidate(one, assembly) {
		const struct member *member = one->member;

		if (may_lead(assembly, member) && member->roll.pinned &&
		    member->roll.term == best->roll.term &&
		    member->roll.sequence != best->roll.sequence)
			return fail(
				assembly->error, -EUCLEAN,
				"%s and %s were each served without the other, and their catalogs differ: move one of them away, and give it up with 'urbd store rm --force'",
				best->path, member->path);
	}
	roll_copy(&assembly->array->roll, &best->roll);
	assembly->array->joined = true;
	return 0;
}

static int explain_no_store(struct assembly *assembly)
{
	const struct candidate *first = assembly->candidates;

	if (!first->member)
		return fail(assembly->error, first->err, "%s", first->why.text);
	return fail(
		assembly->error, -ENODATA,
		"%s %s, and holds no images: name a store that does, or use 'urbd store create --force'",
		first->path,
		first->member->roll.retired ? "was removed from its daemon" :
					      "was about to join other stores");
}

/* No store belongs with others yet, so the one with images leads. */
static int choose_founder(struct assembly *assembly, struct member **out)
{
	struct roll *roll = &assembly->array->roll;
	struct member *best = NULL;

	for_each_candidate(one, assembly) {
		struct member *member = one->member;

		if (member && !member->roll.listed &&
		    (!best ||
		     (member_is_empty(best) && !member_is_empty(member))))
			best = member;
	}
	if (!best)
		return explain_no_store(assembly);
	memcpy(roll->uuid, best->stats.uuid, sizeof(roll->uuid));
	roll_list(roll, 0, best->stats.uuid, best->path);
	roll->width = 1;
	roll->last_layer = best->last_layer;
	assembly->array->joined = best->berth;
	*out = best;
	return 0;
}

static int judge(struct assembly *assembly, struct candidate *one,
		 const struct member *source)
{
	struct array *array = assembly->array;
	struct member *member = one->member;
	const int id = array_find(array, member->stats.uuid);

	if (id >= 0 && assembly->newest && is_stale(assembly, member))
		return reject_outdated(assembly, one, assembly->newest);
	if (id >= 0) {
		roll_list(&array->roll, id, member->stats.uuid, one->path);
		array->members[id] = member;
		one->member = NULL;
	} else if (!member_is_empty(member) &&
		   !is_akin(&member->roll, &array->roll)) {
		return reject(
			assembly, one,
			fail(&one->why, -EXDEV,
			     "%s does not belong with %s, and is not empty: give it a daemon of its own, or empty it with 'urbd store create --force'",
			     one->path, source->path));
	}
	return 0;
}

static char *absence(struct assembly *assembly, u32 id)
{
	const struct candidate *one =
		find_path(assembly, assembly->array->roll.stores[id].path);

	if (one && one->err)
		return xstrdup(one->why.text);
	if (!one && assembly->moved)
		return xstrdup(
			"it was not named with --store, which is needed once any of the stores has moved");
	return xstrdup("another store is in its place");
}

static int take_members(struct assembly *assembly, const struct member *source)
{
	struct array *array = assembly->array;
	u64 missing;
	int err = 0;

	for_each_candidate(one, assembly)
		err = err ?: one->member ? judge(assembly, one, source) : 0;
	missing = array->roll.listed & ~array_present(array);
	array->roll.apart = missing && assembly->moved;
	for_each_store(id, err ? 0 : missing) {
		array->absences[id] = absence(assembly, id);
		report(REPORT_ERROR,
		       "the store %s is missing, so its objects give I/O errors: %s",
		       array->roll.stores[id].path, array->absences[id]);
	}
	for_each_candidate(one, assembly) {
		if (err || missing || !one->named || !one->err)
			continue;
		/* One that was removed may still be named at boot. */
		if (assembly->newest && one->err == -ENOENT)
			report(REPORT_WARNING,
			       "%s; the other stores do not need it",
			       one->why.text);
		else
			err = fail(assembly->error, one->err, "%s",
				   one->why.text);
	}
	return err;
}

static int load_record(void *arg, struct slice key, struct slice value)
{
	struct assembly *assembly = arg;
	struct array *array = assembly->array;
	struct array_record record;
	int err;

	if (!is_array_key(key))
		return 1;
	err = array_record_decode(key, value, &record, assembly->error);
	assembly->explained = err;
	if (!err && record.kind == ARRAY_DROP)
		layer_set_add(&array->sweeper.doomed, record.id);
	if (!err && record.kind == ARRAY_SPREAD)
		placement_add(array, record.id, &record.spread, true);
	roll_clear(&record.roll);
	return err;
}

static int load(struct assembly *assembly)
{
	const int err = store_read_catalog(assembly->array->source, load_record,
					   assembly);

	if (err < 0 && !assembly->explained)
		fail(assembly->error, err, "cannot read the catalog: %s",
		     strerror(-err));
	return MIN(err, 0);
}

static bool is_in_step(const struct roll *one, const struct roll *other)
{
	return one->sequence == other->sequence && one->term == other->term &&
	       one->listed == other->listed && one->pinned == other->pinned;
}

/*
 * Two commits leave any earlier copy of a store too far behind to pass for it.
 * If they fail, the stores still serve what they can.
 */
static int agree(struct assembly *assembly, struct member *source)
{
	struct array *array = assembly->array;
	struct outcome outcome = { 0 };
	int err = 0;

	for_each_store(id, array_present(array)) {
		struct member *member = array->members[id];

		if (is_in_step(&member->roll, &source->roll))
			continue;
		transcribe(source, member, note_outcome, &outcome);
		member->behind = await(array, &outcome);
	}
	for (u32 i = 0; i < 2 && !array_degraded(array); i++) {
		ledger_save_roll(array, note_outcome, &outcome);
		await(array, &outcome);
	}
	if (array_degraded(array)) {
		ledger_pin(array, note_outcome, &outcome);
		err = await(array, &outcome);
	}
	for_each_store(id, err ? array_present(array) : 0) {
		if (!member_stats(array->members[id])->failure)
			return fail(assembly->error, err,
				    "cannot write the catalog to %s",
				    array->members[id]->path);
	}
	array_share_memory(array);
	return 0;
}

static int admit(struct assembly *assembly, struct candidate *one)
{
	struct array *array = assembly->array;
	struct member *member = one->member;
	struct outcome outcome = { 0 };

	if (member->roll.retired || !member_is_empty(member)) {
		report(REPORT_WARNING, "%s was removed, and is not used",
		       one->path);
	} else if (array_degraded(array)) {
		report(REPORT_WARNING,
		       "%s cannot be added while a store is missing or has failed",
		       one->path);
	} else {
		one->member = NULL;
		array_join(array, member, assembly->error, note_outcome,
			   &outcome);
		return await(array, &outcome);
	}
	return 0;
}

static int assemble(struct assembly *assembly)
{
	struct array *array = assembly->array;
	struct member *source = NULL;
	int err;

	find_newest(assembly);
	if (assembly->newest)
		try_remembered(assembly);
	err = reject_those_that_lack_writes(assembly);
	if (err)
		return err;
	err = assembly->newest ? choose_source(assembly, &source) :
				 choose_founder(assembly, &source);
	if (err)
		return err;
	assert(source);
	err = take_members(assembly, source);
	if (err)
		return err;
	array->source = source->store;
	if (array->joined)
		err = load(assembly) ?: agree(assembly, source);
	for_each_candidate(one, assembly) {
		if (!err && one->member && one->named)
			err = admit(assembly, one);
	}
	return err;
}

int array_open(struct array_host *host, const char *const *paths, size_t count,
	       struct array **out, struct error *error)
{
	struct assembly *assembly;
	struct error ignored;
	int err = 0;

	if (count > ARRAY_MAX_STORES)
		return fail(error, -E2BIG, "a daemon serves at most %d stores",
			    ARRAY_MAX_STORES);
	assembly = xzalloc(sizeof(*assembly));
	assembly->array = array_new(host);
	assembly->error = error;
	for (size_t i = 0; i < count && !err; i++)
		err = find_path(assembly, paths[i]) ?
			      fail(error, -EINVAL, "%s is named twice",
				   paths[i]) :
			      try_path(assembly, paths[i], true);
	err = err ?: assemble(assembly);
	for_each_candidate(one, assembly) {
		if (one->member)
			shut(assembly->array, &one->member);
		free(one->path);
	}
	if (err)
		array_close(assembly->array, &ignored);
	else
		*out = assembly->array;
	free(assembly);
	return err;
}

void array_resume(struct array *array, struct array_tenant *tenant)
{
	struct placement *placement, *next;

	array->tenant = tenant;
	array->source = NULL;
	list_for_each_entry_safe(placement, next, &array->placements, link) {
		if (!placement->users)
			placement_forget(array, placement);
	}
	mover_review(array);
}

void array_stop(struct array *array)
{
	array->stopping = true;
}

int array_close(struct array *array, struct error *error)
{
	int err = 0;

	array_stop(array);
	ledger_witness(array);
	while (array->calls || array->changing || array->sweeper.running ||
	       !ledger_idle(array) || mover_busy(array))
		array->host->turn(array->host);
	for_each_store(id, array_present(array)) {
		const int closed = shut(array, &array->members[id]);

		if (closed && !err)
			err = fail(
				error, closed,
				"cannot close %s cleanly: %s; the next start will recover it",
				array->roll.stores[id].path, strerror(-closed));
	}
	array_free(array);
	return err;
}
