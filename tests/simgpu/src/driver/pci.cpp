// The names and units are those of Linux's "GPU Power/Thermal Controls and Monitoring" and "AMDGPU
// RAS Support". The sensors' readings are made up, and never change.
#include "pci.h"

#include <cstdio>

#include "../settings.h"

namespace simgpu {
namespace {

using std::to_string;

std::string address(uint32_t bus) {
  char text[16];
  snprintf(text, sizeof text, "0000:%02x:00.0", bus);
  return text;
}

// The card has a switch inside. Its upstream port is in the slot, and the GPU is below its downstream port.
std::string upstream_port(const Gpu& gpu) { return "/sys/devices/pci0000:00/" + address(gpu.pci_bus() - 2); }
std::string downstream_port(const Gpu& gpu) { return upstream_port(gpu) + "/" + address(gpu.pci_bus() - 1); }

}  // namespace

std::string pci_listing(const Gpu& gpu) { return "/sys/bus/pci/devices/" + address(gpu.pci_bus()); }
std::string pci_folder(const Gpu& gpu) { return downstream_port(gpu) + "/" + address(gpu.pci_bus()); }

std::map<std::string, std::string> describe_card(const Gpu& gpu) {
  const Profile& p = gpu.profile;
  std::map<std::string, std::string> files;
  for (const std::string& folder : {upstream_port(gpu), downstream_port(gpu), pci_folder(gpu)}) {
    const bool is_narrow = planted_defect() == Defect::NarrowLink && folder == upstream_port(gpu);
    files[folder + "/vendor"] = "0x1002\n";
    files[folder + "/max_link_speed"] = to_string(p.link_gigatransfers) + ".0 GT/s PCIe\n";
    files[folder + "/current_link_speed"] = files[folder + "/max_link_speed"];
    files[folder + "/max_link_width"] = "16\n";
    files[folder + "/current_link_width"] = is_narrow ? "4\n" : "16\n";
  }

  const std::string hwmon = pci_folder(gpu) + "/hwmon/hwmon" + to_string(gpu.index) + "/";
  auto sensor = [&](const char* name, uint64_t value) { files[hwmon + name] = to_string(value) + "\n"; };
  constexpr uint64_t kThousand = 1000, kMillion = 1000'000;
  sensor("temp1_input", (40 + gpu.index) * kThousand);
  sensor("power1_average", (p.watts / 8 + gpu.index) * kMillion);
  sensor("power1_cap", p.watts * kMillion);
  sensor("freq1_input", (800 + gpu.index) * kMillion);
  sensor("freq2_input", p.memory_mhz * kMillion);

  if (p.ecc)
    files[pci_folder(gpu) + "/ras/umc_err_count"] =
        planted_defect() == Defect::EccErrors ? "ue: 2\nce: 31\n" : "ue: 0\nce: 0\n";
  return files;
}

}  // namespace simgpu
