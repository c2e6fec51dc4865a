// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The tree is a treap: sorted by key, and a heap by a scrambled serial number,
 * which keeps it shallow whatever the order of insertion.
 */
#include <stdbool.h>

#include "os/tree.h"

static bool precedes(const struct tree_node *a, const struct tree_node *b)
{
	return a->key != b->key ? a->key < b->key : a->serial < b->serial;
}

static bool outranks(const struct tree_node *a, const struct tree_node *b)
{
	return scramble(a->serial) > scramble(b->serial);
}

static struct tree_node *refresh(struct tree_node *node)
{
	node->furthest = node->end;
	if (node->left && node->left->furthest > node->furthest)
		node->furthest = node->left->furthest;
	if (node->right && node->right->furthest > node->furthest)
		node->furthest = node->right->furthest;
	return node;
}

/* Divides @top into the nodes before @pivot and those after it. */
static void split(struct tree_node *top, const struct tree_node *pivot,
		  struct tree_node **before, struct tree_node **after)
{
	if (!top) {
		*before = *after = NULL;
	} else if (precedes(top, pivot)) {
		split(top->right, pivot, &top->right, after);
		*before = refresh(top);
	} else {
		split(top->left, pivot, before, &top->left);
		*after = refresh(top);
	}
}

static struct tree_node *join(struct tree_node *before, struct tree_node *after)
{
	if (!before || !after)
		return before ?: after;
	if (outranks(before, after)) {
		before->right = join(before->right, after);
		return refresh(before);
	}
	after->left = join(before, after->left);
	return refresh(after);
}

void tree_insert(struct tree *tree, struct tree_node *node)
{
	struct tree_node *before, *after;

	node->serial = ++tree->insertions;
	node->left = node->right = NULL;
	split(tree->root, node, &before, &after);
	tree->root = join(join(before, refresh(node)), after);
}

static struct tree_node *without(struct tree_node *top,
				 const struct tree_node *node)
{
	if (top == node)
		return join(top->left, top->right);
	if (precedes(node, top))
		top->left = without(top->left, node);
	else
		top->right = without(top->right, node);
	return refresh(top);
}

void tree_remove(struct tree *tree, struct tree_node *node)
{
	if (node->serial)
		tree->root = without(tree->root, node);
	node->serial = 0;
}

static struct tree_node *first(const struct tree *tree)
{
	struct tree_node *node = tree->root;

	while (node && node->left)
		node = node->left;
	return node;
}

uint64_t tree_first_key(const struct tree *tree)
{
	return tree->root ? first(tree)->key : UINT64_MAX;
}

struct tree_node *tree_take(struct tree *tree, uint64_t limit)
{
	struct tree_node *node = first(tree);

	if (!node || node->key > limit)
		return NULL;
	tree_remove(tree, node);
	return node;
}

void tree_visit(const struct tree *tree, uint64_t start, uint64_t end,
		void (*visit)(struct tree_node *node, void *arg), void *arg)
{
	for (struct tree_node *node = tree->root;
	     node && node->furthest > start; node = node->right) {
		tree_visit(&(struct tree){ .root = node->left }, start, end,
			   visit, arg);
		if (node->key >= end)
			return;
		if (node->end > start)
			visit(node, arg);
	}
}
