/* Closing what a client has had a hand in. The last close of a lingering socket, or of a file that its
 * owner's own file system serves, waits for as long as that owner likes. */
#ifndef LAD_DAEMON_BASE_DESCRIPTORS_H
#define LAD_DAEMON_BASE_DESCRIPTORS_H

/* Closes a passed descriptor on a thread of its own. Does nothing for -1. */
void lad_descriptor_discard(int fd);
/* Closes a Unix socket, in the same way if it has unread input, where passed descriptors may lie. */
void lad_descriptor_close_local(int fd);

#endif
