// The C API: two endpoints in one process exchange a greeting, over a loopback that loses half its
// datagrams.
//   cc hello.c $(pkg-config --cflags --libs holdfast)

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "holdfast/c.h"

static void check(int code) {
  if (code == HOLDFAST_OK) return;
  fprintf(stderr, "hello: %s\n", holdfast_error());
  exit(1);
}

int main(void) {
  holdfast_options* options = NULL;
  check(holdfast_options_new(&options));
  check(holdfast_options_set(options, "bind", "127.0.0.1:0"));
  check(holdfast_options_set(options, "faults", "loss=50%"));
  holdfast_endpoint* sender = NULL;
  holdfast_endpoint* receiver = NULL;
  check(holdfast_open(options, &sender));
  check(holdfast_open(options, &receiver));
  holdfast_options_free(options);

  char address[HOLDFAST_ADDRESS_SIZE];
  holdfast_envelope to = {.tag = 7};
  check(holdfast_address(receiver, address));
  check(holdfast_add_peer(sender, address, &to.peer));
  const char greeting[] = "Hello through the noise";
  check(holdfast_send(sender, &to, greeting, sizeof greeting));

  char text[100];
  const holdfast_envelope from = {.peer = HOLDFAST_ANY_PEER, .tag = 7};
  check(holdfast_receive(receiver, &from, text, sizeof text, NULL));
  puts(text);

  check(holdfast_close(sender));
  check(holdfast_close(receiver));
  return strcmp(text, greeting) == 0 ? 0 : 1;
}
