// Starts the supervisor on the Python beside this program. It is linked statically, and brings its own loader and
// libraries, so that it runs in any image.
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

extern char **environ;

static char *joined(const char *first, const char *second) {
    char *text = malloc(strlen(first) + strlen(second) + 1);
    return strcat(strcpy(text, first), second);
}

int main(int count, char **words) {
    static char self[PATH_MAX];
    if (count < 2) return 0;  // for a container that only makes the kubelet pull its image
    if (readlink("/proc/self/exe", self, sizeof self - 1) < 0) {
        perror("/proc/self/exe");
        return 126;
    }
    char *folder = dirname(self);

    // LD_PRELOAD and its like are meant for the image's programs. The supervisor gives them their names back.
    for (char **each = environ; *each; each++)
        if (strncmp(*each, "LD_", 3) == 0) *each = joined("TRAINYARD_SAVED_", *each);

    char *own[] = {
        joined(folder, "/lib/ld-linux-x86-64.so.2"), "--library-path", joined(folder, "/lib"),
        joined(folder, "/bin/python"), "-IB", "-Xutf8", "-m", "trainyard.pod.supervisor",
    };
    char **all = calloc(1, sizeof own + count * sizeof *words);
    memcpy(all, own, sizeof own);
    memcpy((char *)all + sizeof own, words + 1, (count - 1) * sizeof *words);
    execv(all[0], all);
    perror(all[0]);
    return 126;
}
