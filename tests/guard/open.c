// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Opens each library that is named, and prints how that went. */
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++)
		if (dlopen(argv[i], RTLD_NOW))
			printf("%s: opened\n", argv[i]);
		else
			puts(dlerror());
	return 0;
}
