#include "tools/ridge/Commands.h"

namespace ridge::cli {

Flag addAssignments(Command &command, const std::string &name, const std::string &help,
                    tuner::Config &config) {
  auto read = [&](const std::string &text) { config.update(tuner::Config::parse(text)); };
  return command.addParsed(name, "NAME=VALUE,...", help, read).repeatable();
}

void addProblemFlags(Command &command, KernelRequest &request) {
  command.addText("--kernel-name", "NAME", "The kernel, if the file has several",
                  request.kernelName);
  command.addText("--workload", "FILE", "The workload (default: FILE's .toml)", request.workload);
  addAssignments(command, "--set", "Change the workload's problem", request.sizes);
  command
      .addParsed("--disable", "NAME,...", "Leave optimisations out",
                 [&](const std::string &names) {
                   for (llvm::StringRef name : splitAtCommas(names))
                     request.disabled.insert(name.str());
                 })
      .repeatable();
}

void addKernelFlags(Command &command, KernelRequest &request) {
  command.addArgument("FILE", "A Python file with the kernel", request.file);
  addProblemFlags(command, request);
}

void addDeviceFlag(Command &command, std::string &device) {
  command.addText("--device", "DEVICE",
                  "A name from 'ridge devices', or a device file (default: RIDGE_DEVICE, or the "
                  "GPU if there is one, or cpu)",
                  device);
}

void addHtmlFlag(Command &command, std::string &path) {
  command.addText("--html", "FILE", "Also write an interactive report", path);
}

void addJsonFlag(Command &command, bool &json) {
  command.addSwitch("--json", "Print the result as JSON", json);
}

} // namespace ridge::cli
