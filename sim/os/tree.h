/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * An ordered set of timers or of address ranges. Its nodes lie inside the
 * caller's objects, so it never allocates. All zeroes is an empty tree.
 */
#ifndef OS_TREE_H
#define OS_TREE_H

#include <stddef.h>
#include <stdint.h>

struct tree_node {
	uint64_t key; /* a time, or the start of a range */
	uint64_t end; /* of a range */
	/* The tree's own */
	uint64_t serial; /* orders equal keys by insertion; 0 outside a tree */
	uint64_t furthest; /* the largest end here or below */
	struct tree_node *left, *right;
};

struct tree {
	struct tree_node *root;
	uint64_t insertions;
};

/* The @type whose @member is @node. */
#define TREE_OWNER(node, type, member) \
	((type *)((char *)(node)-offsetof(type, member)))

void tree_insert(struct tree *tree, struct tree_node *node);
/* Does nothing to a node that is in no tree. */
void tree_remove(struct tree *tree, struct tree_node *node);
/* The lowest key, or UINT64_MAX if there is none. */
uint64_t tree_first_key(const struct tree *tree);
/* Removes and returns the first node, if its key is at most @limit. */
struct tree_node *tree_take(struct tree *tree, uint64_t limit);
/* Calls @visit, which must not change the tree, for each overlapping range. */
void tree_visit(const struct tree *tree, uint64_t start, uint64_t end,
		void (*visit)(struct tree_node *node, void *arg), void *arg);

/* Spreads the bits of @x: the finaliser of SplitMix64. */
static inline uint64_t scramble(uint64_t x)
{
	x += 0x9e3779b97f4a7c15ULL;
	x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9ULL;
	x = (x ^ x >> 27) * 0x94d049bb133111ebULL;
	return x ^ x >> 31;
}

#endif
