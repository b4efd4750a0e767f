// SPDX-License-Identifier: GPL-2.0
/* Deciding which stores make an array, and whose catalog counts. */
#include <stdlib.h>
#include <string.h>

#include "array/candidate.h"
#include "array/outcome.h"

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
	return candidate_reject(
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
	return !rolls_are_akin(&member->roll, &assembly->newest->roll) ||
	       member->roll.sequence + 1 < assembly->newest->roll.sequence;
}

/* Rule 2. */
static bool outranks(const struct roll *one, const struct roll *other)
{
	if (one->term != other->term)
		return one->term > other->term;
	return one->pinned != other->pinned ? one->pinned :
					      roll_is_newer(one, other);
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
	if (id >= 0 && !rolls_share_history(&member->roll, &source->roll))
		return candidate_reject(
			assembly, one,
			fail(&one->why, -ESTALE,
			     "%s and %s are from two copies of the stores, which were served apart: name the stores of only one copy",
			     one->path, source->path));
	if (id >= 0) {
		roll_list(&array->roll, id, member->stats.uuid, one->path);
		array->members[id] = member;
		one->member = NULL;
	} else if (!member_is_empty(member) &&
		   !rolls_are_akin(&member->roll, &array->roll)) {
		return candidate_reject(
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
		candidate_at(assembly, assembly->array->roll.stores[id].path);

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
		member->behind = await_outcome(array->host, &outcome);
	}
	for (u32 i = 0; i < 2 && !array_degraded(array); i++) {
		ledger_save_roll(array, note_outcome, &outcome);
		await_outcome(array->host, &outcome);
	}
	if (array_degraded(array)) {
		ledger_pin(array, note_outcome, &outcome);
		err = await_outcome(array->host, &outcome);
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
		return await_outcome(array->host, &outcome);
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
		open_remembered(assembly);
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
		err = candidate_at(assembly, paths[i]) ?
			      fail(error, -EINVAL, "%s is named twice",
				   paths[i]) :
			      candidate_open(assembly, paths[i], true);
	err = err ?: assemble(assembly);
	for_each_candidate(one, assembly) {
		if (one->member)
			member_shut(&one->member);
		free(one->path);
	}
	if (err)
		array_close(assembly->array, &ignored);
	else
		*out = assembly->array;
	free(assembly);
	return err;
}
