// Times one job in mlpack and prints the result as JSON.
// Usage: mlpack JOB DATA ROWS COLS CLASSES EPOCHS LAYOUT TIMEOUT, with the files
// that scikit.py describes. If the first call exceeds TIMEOUT seconds, it prints {}.
#include <mlpack/core.hpp>
#include <mlpack/methods/perceptron.hpp>

#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstdio>
#include <fstream>
#include <functional>
#include <map>
#include <sstream>

static double timeoutSeconds;

// Times run by the method of measureMinSeconds in ../timing.go.
static void measureAndPrint(const std::function<void()>& run) {
  double minSeconds = 1e300, first = 0, totalSeconds = 0;
  long callsPerRound = 1;
  std::signal(SIGALRM, [](int) { _exit(write(STDOUT_FILENO, "{}", 2) != 2); });
  alarm(std::ceil(timeoutSeconds));
  for (int roundCount = 0; totalSeconds < 0.4 || (roundCount < 3 && totalSeconds < 3); roundCount++) {
    const auto start = std::chrono::steady_clock::now();
    for (long i = 0; i < callsPerRound; i++) run();
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    totalSeconds += elapsed.count();
    if (roundCount == 0) first = elapsed.count(), alarm(0);
    minSeconds = std::min(minSeconds, elapsed.count() / callsPerRound);
    if (elapsed.count() < 0.002) callsPerRound *= 2;
  }
  std::printf("{\"Seconds\": %g, \"First\": %g}\n", minSeconds, first);
}

template <typename Array>
static void readArray(const std::string& path, Array& destination) {
  std::ifstream file(path, std::ios::binary);
  file.exceptions(std::ios::failbit);
  file.read(reinterpret_cast<char*>(destination.memptr()), destination.n_elem * sizeof(*destination.memptr()));
}

// A batch of dense rows is a view; Armadillo can only copy sparse ones.
static arma::mat getBatch(arma::mat& x, size_t first, size_t n) {
  return arma::mat(x.colptr(first), x.n_rows, n, false, true);
}
static arma::sp_mat getBatch(arma::sp_mat& x, size_t first, size_t n) { return x.cols(first, first + n - 1); }
static arma::vec getRow(arma::mat& x, size_t i) { return x.unsafe_col(i); }
static arma::sp_vec getRow(arma::sp_mat& x, size_t i) { return x.col(i); }

template <typename Matrix>
static void timeJob(const std::string& job, Matrix& x, const arma::Row<size_t>& y, size_t classCount, size_t epochs) {
  using Model = mlpack::Perceptron<mlpack::SimpleWeightUpdate, mlpack::ZeroInitialization, Matrix>;
  const size_t rowCount = x.n_cols, columnCount = x.n_rows;
  arma::rowvec weights(rowCount);
  for (size_t i = 0; i < rowCount; i++) weights[i] = 0.5 + (i % 4) / 2.0;

  Model model(classCount, columnCount, 1);
  if (arma::is_SpMat<Matrix>::value) {
    model.Weights().randn();  // an epoch would exceed the timeout
  } else if (job.rfind("fit", 0) != 0) {
    model = Model(x, y, classCount, 1);
  }
  arma::Row<size_t> predicted;
  volatile size_t sink = 0;
  const auto stream = [&](size_t batchSize) {
    Model streamed(classCount, columnCount, 1);
    for (size_t i = 0; i < rowCount; i += batchSize) {
      const size_t n = std::min(batchSize, rowCount - i);
      const arma::Row<size_t> labels(const_cast<size_t*>(&y[i]), n, false, true);
      streamed.Train(getBatch(x, i, n), labels, classCount);
    }
  };
  const auto save = [&] {
    std::ostringstream out;
    cereal::JSONOutputArchive{out}(cereal::make_nvp("model", model));
    return out.str();
  };
  const auto saveBinary = [&] {
    std::ostringstream out;
    cereal::BinaryOutputArchive{out}(cereal::make_nvp("model", model));
    return out.str();
  };
  const std::string saved = job == "load" ? save() : job == "load-binary" ? saveBinary() : "";

  const std::map<std::string, std::function<void()>> jobs = {
      {"fit", [&] { sink = Model(x, y, classCount, epochs).NumClasses(); }},
      {"fit-weighted", [&] { sink = Model(x, y, classCount, weights, epochs).NumClasses(); }},
      {"stream-1", [&] { stream(1); }},
      {"stream-1000", [&] { stream(1000); }},
      {"predict", [&] { model.Classify(x, predicted); }},
      {"predict-row", [&] { for (size_t i = 0; i < rowCount; i++) sink = model.Classify(getRow(x, i)); }},
      {"compute-accuracy", [&] { model.Classify(x, predicted); sink = arma::accu(predicted == y); }},
      {"save", [&] { sink = save().size(); }},
      {"save-binary", [&] { sink = saveBinary().size(); }},
      {"load-binary", [&] {
         std::istringstream in(saved);
         Model loaded;
         cereal::BinaryInputArchive{in}(cereal::make_nvp("model", loaded));
       }},
      {"load", [&] {
         std::istringstream in(saved);
         Model loaded;
         cereal::JSONInputArchive{in}(cereal::make_nvp("model", loaded));
       }},
  };
  measureAndPrint(jobs.at(job));
}

int main(int, char** argv) {
  const std::string job = argv[1], pathPrefix = argv[2], layout = argv[7];
  const size_t rowCount = std::stoul(argv[3]), columnCount = std::stoul(argv[4]);
  const size_t classCount = std::stoul(argv[5]), epochs = std::stoul(argv[6]);
  timeoutSeconds = std::stod(argv[8]);

  arma::Row<int> labels(rowCount);
  readArray(pathPrefix + ".y", labels);
  const auto y = arma::conv_to<arma::Row<size_t>>::from(labels);
  if (layout == "dense") {
    arma::mat x(columnCount, rowCount);  // column-major, one sample per column: the same bytes as row-major
    readArray(pathPrefix + ".x", x);
    timeJob(job, x, y, classCount, epochs);
    return 0;
  }
  arma::Row<int> rowOffsets(rowCount + 1);
  readArray(pathPrefix + ".offsets", rowOffsets);
  arma::Row<int> columnIndices(rowOffsets[rowCount]);
  readArray(pathPrefix + ".cols", columnIndices);
  arma::umat locations(2, columnIndices.n_elem);
  for (size_t i = 0; i < rowCount; i++) {
    std::sort(columnIndices.begin() + rowOffsets[i], columnIndices.begin() + rowOffsets[i + 1]);
    for (int k = rowOffsets[i]; k < rowOffsets[i + 1]; k++) locations(0, k) = columnIndices[k], locations(1, k) = i;
  }
  arma::sp_mat x(true, locations, arma::vec(columnIndices.n_elem, arma::fill::ones), columnCount, rowCount, false);
  timeJob(job, x, y, classCount, epochs);
}
