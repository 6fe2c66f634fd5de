#include "harness/worker/channel.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>
#include <thread>

namespace opsweep::worker {
namespace {

[[noreturn]] void exit_with_children() {
  if (getpgrp() == getpid()) kill(0, SIGKILL);
  _exit(1);
}

std::string queued;

}  // namespace

void queue_bytes(const std::string& bytes) { queued += bytes; }

void send_bytes(const std::string& message) {
  const std::string& bytes = queued.empty() ? message : queued += message;
  for (std::size_t sent = 0; sent < bytes.size();) {
    const ssize_t count =
        ::send(protocol::socket_fd, bytes.data() + sent, bytes.size() - sent, MSG_NOSIGNAL);
    if (count < 0 && errno != EINTR) exit_with_children();
    sent += std::max<ssize_t>(count, 0);
  }
  queued.clear();
}

wire::Packet receive() {
  static std::string received;
  wire::Packet packet;
  while (!wire::take_packet(received, packet)) {
    char buffer[4096];
    const ssize_t count = read(protocol::socket_fd, buffer, sizeof buffer);
    if (count == 0 || (count < 0 && errno != EINTR)) exit_with_children();
    received.append(buffer, std::max<ssize_t>(count, 0));
  }
  return packet;
}

void die_with_harness() {
  // The watcher blocks every signal, so that one sent to the process finds the launcher's thread.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  std::thread([] {
    pollfd socket{protocol::socket_fd, POLLRDHUP, 0};
    while (poll(&socket, 1, -1) < 0) {
    }
    exit_with_children();
  }).detach();
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

}  // namespace opsweep::worker
