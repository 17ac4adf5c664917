// Each card's folder in sysfs: its link, its sensors and its error counts.
#pragma once

#include <map>
#include <string>

#include "gpus.h"

namespace simgpu {

// The symbolic link by which Linux lists a GPU, and the folder that it leads to.
std::string pci_listing(const Gpu& gpu);
std::string pci_folder(const Gpu& gpu);

// The contents of each file, by its path.
std::map<std::string, std::string> describe_card(const Gpu& gpu);

}  // namespace simgpu
