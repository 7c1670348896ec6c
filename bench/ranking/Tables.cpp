#include "bench/ranking/Tables.h"

#include "autotune/device/Catalogue.h"

#include "llvm/Support/LineIterator.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/xxhash.h"

namespace ridge::bench {

using llvm::StringRef;
using tuner::Config;

static constexpr StringRef kOwnHeader = "source,device,kernel,problem,config,compiler,time_us";
static constexpr char kKernels[] = "bench/ranking/kernels/";
/// The published times on an H100 never pass 2.4 TB/s, so theirs was a card with HBM2e.
static constexpr double kPublishedH100Bandwidth = 2450e9;
/// A CUDA graph launches at almost no cost.
static constexpr double kGraphLaunchSeconds = 2e-6;

namespace {

/// A line's cells, by the names in the header.
struct Row {
  llvm::ArrayRef<StringRef> names, cells;

  StringRef operator[](StringRef name) const {
    return cells[llvm::find(names, name) - names.begin()];
  }
  /// The cells whose names are in the comma-separated `wanted`.
  Config select(StringRef wanted) const {
    llvm::SmallVector<std::string> values;
    for (StringRef name : llvm::split(wanted, ','))
      if (llvm::is_contained(names, name))
        values.push_back((name + "=" + (*this)[name]).str());
    return Config::parse(llvm::join(values, ","));
  }
  double getNumber(StringRef name) const {
    double number = 0;
    if (!llvm::to_float((*this)[name], number) || !(number > 0))
      throw Error((name == "time_us" ? "the time" : name.str()) + " must be a positive number");
    return number;
  }
};

/// A published set.
struct Form {
  StringRef set, header;
  /// The columns that tell problems apart, of which the first ones give the shape.
  StringRef shape, variant;
  /// Sets the group's kernel and launches.
  void (*describe)(const Row &, Config sizes, Group &);
};

} // namespace

static constexpr StringRef kKnobs = "BLOCK,BLOCK_M,BLOCK_N,BLOCK_K,GROUP_M,num_warps,num_stages";

static void useKernel(Group &group, StringRef source, StringRef workload, Config sizes) {
  group.kernel = kKernels + source.str() + ".py";
  group.workload = kKernels + workload.str() + ".toml";
  group.launches.push_back(std::move(sizes));
}

static void describeGemm(const Row &row, Config, Group &group) {
  bool isTF32 = row["dtype"] == "tf32";
  group.set = row["source"] == "sweep" ? "GEMM sweeps" : isTF32 ? "tf32 GEMM" : "GEMM";
  group.kernel = "kernels/matmul.py";
  group.launches.push_back(
      Config::parse(llvm::formatv("{0},dtype={1},trans_a={2},trans_b={3}",
                                  row.select("M,N,K").str(), isTF32 ? "fp32" : row["dtype"],
                                  +row["layout"].starts_with("c"), +row["layout"].ends_with("c"))
                        .str()));
}

/// The winners compete with all of the space that has their `GROUP_M`.
static void addRivals(const Row &row, Group &group) {
  Config won = row.select(kKnobs), grouping = row.select("GROUP_M");
  auto isPartOf = [](const Config &part, const Config &whole) {
    return llvm::all_of(part, [&](auto &knob) { return *whole.find(knob.first) == knob.second; });
  };
  for (const Config &config :
       tuner::Problem::load(group.kernel, "", "", {}, true).enumerateSpace()) {
    if (isPartOf(won, config))
      group.winner = group.timings.size();
    if (isPartOf(grouping, config))
      group.timings.push_back({config});
  }
  if (!group.winner)
    throw Error("the winner is not in the space of " + group.kernel);
}

/// One configuration serves a layer's two GEMMs. Tokens choose their experts at random.
static void describeRoutedExperts(const Row &row, Config, Group &group) {
  group.kernel = "kernels/moe_gemm.py";
  double width = row.getNumber("width"), hidden = row.getNumber("hidden");
  for (auto [n, k] : {std::pair(2 * width, hidden), std::pair(hidden, width)})
    group.launches.push_back(Config::parse(
        llvm::formatv("{0},N={1:f0},K={2:f0}", row.select("experts,top_k,tokens").str(), n, k)
            .str()));
  addRivals(row, group);
}

/// The same, but each expert in use gets the expected rows.
static void describeEvenExperts(const Row &row, Config, Group &group) {
  double experts = row.getNumber("experts"), topK = row.getNumber("top_k");
  double tokens = row.getNumber("tokens"), width = row.getNumber("width");
  double hidden = row.getNumber("hidden");
  double inUse = std::max(std::round(experts * (1 - std::pow(1 - topK / experts, tokens))), 1.0);
  for (auto [n, k] : {std::pair(2 * width, hidden), std::pair(hidden, width)})
    useKernel(group, "moe", "moe",
              Config::parse(llvm::formatv("experts={0:f0},per_expert={1:f0},N={2:f0},K={3:f0}",
                                          inUse, tokens * topK / inUse, n, k)
                                .str()));
  addRivals(row, group);
}

static constexpr StringRef kHeads = "batch,heads,seq_len,head_dim";
static constexpr StringRef kLayer = "experts,width,hidden,top_k,tokens";
static constexpr StringRef kExpertsHeader = "device,experts,width,hidden,top_k,tokens,BLOCK_M,"
                                            "BLOCK_N,BLOCK_K,num_warps,num_stages,GROUP_M,winner";
static constexpr Form kForms[] = {
    {"GEMM",
     "source,device,dtype,M,N,K,layout,BLOCK_M,BLOCK_N,BLOCK_K,GROUP_M,num_warps,num_stages,"
     "time_us",
     "M,N,K", "source,dtype,layout", describeGemm},
    {"row kernels", "device,kernel,rows,cols,BLOCK,num_warps,time_us", "rows,cols", "kernel",
     [](const Row &row, Config, Group &group) {
       useKernel(group, "rows", row["kernel"], row.select("rows,cols"));
     }},
    {"attention",
     "device,batch,heads,seq_len,head_dim,BLOCK_M,BLOCK_N,num_warps,num_stages,time_us", kHeads, "",
     [](const Row &, Config sizes, Group &group) {
       useKernel(group, "attention", "attention", std::move(sizes));
     }},
    {"empty attention",
     "device,dtype,batch,heads,seq_len,head_dim,BLOCK_M,BLOCK_N,num_warps,num_stages,time_us",
     kHeads, "dtype",
     [](const Row &, Config sizes, Group &group) {
       useKernel(group, "attention", "empty_attention", std::move(sizes));
     }},
    {"16 x 8-bit GEMM",
     "device,dtype,weights,M,N,K,BLOCK_M,BLOCK_N,BLOCK_K,num_warps,num_stages,time_us", "M,N,K",
     "dtype,weights",
     [](const Row &, Config sizes, Group &group) {
       useKernel(group, "mixed_mm", "mixed_mm", std::move(sizes));
     }},
    {"experts, even", kExpertsHeader, kLayer, "", describeEvenExperts},
    {"experts, routed", kExpertsHeader, kLayer, "", describeRoutedExperts}};

/// Calls `visit` with each row after the header. An `Error` is given the row's place.
static void forEachRow(const llvm::MemoryBuffer &file,
                       llvm::function_ref<void(const Row &)> visit) {
  llvm::line_iterator line(file);
  llvm::SmallVector<StringRef> names(llvm::split(line->rtrim(), ','));
  for (++line; !line.is_at_end(); ++line) {
    llvm::SmallVector<StringRef, 16> cells(llvm::split(line->rtrim(), ','));
    try {
      if (cells.size() != names.size())
        throw Error("expected " + std::to_string(names.size()) + " columns");
      visit({names, cells});
    } catch (const Error &error) {
      throw Error(llvm::formatv("{0}:{1}: {2}", file.getBufferIdentifier(), line.line_number(),
                                error.what())
                      .str());
    }
  }
}

static bool isForFitting(StringRef shape) { return llvm::xxh3_64bits(shape) % 2 == 0; }

static Setup &getPublishedSetup(Tables &tables, StringRef card, const Group &group) {
  card = card == "a100" ? "a100-sxm-80gb" : card == "h100" ? "h100-sxm" : card;
  bool isSweep = group.set == "GEMM sweeps", isSlower = card == "h100-sxm" && !group.winner;
  std::string name = card.str() + (isSlower ? " at 2.45 TB/s" : "") + (isSweep ? ", warm" : "");
  auto [entry, isNew] = tables.setups.try_emplace(name);
  Setup &setup = entry->second;
  if (!isNew)
    return setup;
  setup.device = autotune::describeDevice(card);
  setup.device.name = name;
  if (isSlower)
    setup.device.memory.back().bandwidth = kPublishedH100Bandwidth;
  if (isSweep) {
    setup.caches = autotune::CacheState::Warm;
    setup.device.launchSeconds = kGraphLaunchSeconds;
  }
  return setup;
}

/// Where the shapes are too few for a hash to halve, they take turns in order of their best times.
static void splitSmallSets(std::map<uint64_t, Group> &groups) {
  static constexpr size_t kFewShapes = 20;
  std::map<std::string, std::map<std::string, double>> sets;
  for (const Group &group : llvm::make_second_range(groups)) {
    auto &shapes = sets[group.set];
    double &best = shapes.try_emplace(group.launches.front().str(), HUGE_VAL).first->second;
    best = std::min(best, group.getBestSeconds());
  }
  for (Group &group : llvm::make_second_range(groups)) {
    const auto &shapes = sets[group.set];
    double own = shapes.at(group.launches.front().str());
    if (shapes.size() < kFewShapes && !group.winner)
      group.isForFitting =
          llvm::count_if(shapes, [&](const auto &shape) { return shape.second < own; }) % 2 == 0;
  }
}

static void readPublished(Tables &tables, const llvm::MemoryBuffer &file, const Form &form) {
  // In order of their hashes, the first problems are a fair sample.
  std::map<uint64_t, Group> groups;
  bool hasTimes = form.header.ends_with("time_us");
  forEachRow(file, [&](const Row &row) {
    // The GEMM offers no fp32 without TF32, and Triton could not run what has no finite time.
    if ((form.describe == describeGemm && row["dtype"] == "fp32") ||
        (hasTimes && std::isinf(row.getNumber("time_us"))))
      return;
    Config sizes = row.select((form.shape + "," + form.variant).str());
    auto [entry, isNew] = groups.try_emplace(llvm::xxh3_64bits(row["device"].str() + sizes.str()));
    Group &group = entry->second;
    if (isNew) {
      group.set = form.set;
      group.isForFitting = isForFitting(row.select(form.shape).str());
      form.describe(row, sizes, group);
      group.setup = &getPublishedSetup(tables, row["device"], group);
    }
    if (hasTimes)
      group.timings.push_back({row.select(kKnobs), row.getNumber("time_us") * 1e-6});
  });

  splitSmallSets(groups);
  std::map<std::pair<std::string, const Setup *>, size_t> counts;
  for (Group &group : llvm::make_second_range(groups))
    if (group.timings.size() > 1 && counts[{group.set, group.setup}]++ < tables.maxProblems)
      tables.groups.push_back(std::move(group));
}

/// Within a cell, spaces separate the values.
static Config parseCell(StringRef cell) {
  return Config::parse(llvm::join(llvm::split(cell, ' '), ","));
}

static void readOwn(Tables &tables, const llvm::MemoryBuffer &file) {
  std::string path = file.getBufferIdentifier().str(), card;
  Setup &setup = tables.setups[path];
  std::vector<Group> groups;
  forEachRow(file, [&](const Row &row) {
    tables.isRehearsal |= row["source"] == "rehearsal";
    if (row["source"] != "measured" && row["source"] != "rehearsal")
      throw Error("the source must be 'measured' or 'rehearsal'");
    if (!groups.empty() && row["device"] != card)
      throw Error("a table holds one card's timings, and earlier rows are of '" + card + "'");
    card = row["device"];
    double seconds = row.getNumber("time_us") * 1e-6;
    if (std::isinf(seconds))
      throw Error("the time must be a positive number");

    Config sizes = parseCell(row["problem"]);
    auto found = llvm::find_if(groups, [&](const Group &group) {
      return group.kernel == row["kernel"] && group.launches.front() == sizes;
    });
    Group &group = found != groups.end()
                       ? *found
                       : groups.emplace_back(Group{.set = "Ridge's code",
                                                   .setup = &setup,
                                                   .kernel = row["kernel"].str(),
                                                   .launches = {sizes},
                                                   .isForFitting = isForFitting(row["problem"])});
    if (row["compiler"] == "ridge") {
      group.timings.push_back({parseCell(row["config"]), seconds});
    } else {
      double &best = group.peerSeconds.try_emplace(row["compiler"].str(), seconds).first->second;
      best = std::min(best, seconds);
    }
  });
  std::erase_if(groups, [](const Group &group) { return group.timings.empty(); });
  llvm::move(groups, std::back_inserter(tables.groups));

  setup.isOwn = true;
  setup.device = autotune::describeDevice(
      tables.ownDevice.empty() ? std::filesystem::path(path).replace_extension(".toml").string()
                               : tables.ownDevice);
  if (!setup.device.isGpu())
    throw Error("the table is a GPU's, but '" + setup.device.name + "' is not one");
  setup.device.name = card;
  // The file holds the constants of the version that wrote it.
  setup.device.costs = autotune::describeDevice(setup.getFamily()).costs;
}

void Tables::read(const std::string &path) {
  auto file = llvm::MemoryBuffer::getFile(path);
  if (!file)
    throw Error("cannot read '" + path + "': " + file.getError().message());
  StringRef header = (*file)->getBuffer().split('\n').first.rtrim();
  auto forms =
      llvm::make_filter_range(kForms, [&](const Form &one) { return one.header == header; });
  size_t before = groups.size();
  if (header == kOwnHeader)
    readOwn(*this, **file);
  else if (forms.empty())
    throw Error(llvm::formatv("{0}:1: expected the header {1}, or that of a published set", path,
                              kOwnHeader)
                    .str());
  for (const Form &form : forms)
    readPublished(*this, **file, form);
  if (groups.size() == before)
    throw Error(path + " has no timings to rank");
}

} // namespace ridge::bench
